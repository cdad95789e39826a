package bundle

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
)

func TestOnlyAReleaseOfALaterFormatIsRefused(t *testing.T) {
	for text, refused := range map[string]bool{
		`{"formatVersion":1,"version":"2.15.0","newField":true}`: false,
		`{"formatVersion":2,"version":"2.15.0"}`:                 true,
		`{"artifacts":{},"formatVersion":2,"version":"2.15.0"}`:  true,
	} {
		var packed bytes.Buffer
		layer, err := oci.WriteLayer(&packed, oci.Header(names.ReleaseFile, 0o644, int64(len(text))), strings.NewReader(text), gzip.BestSpeed)
		if err != nil {
			t.Fatal(err)
		}
		manifest, _, err := oci.NewImage(oci.NoPlatform(), layer)
		if err != nil {
			t.Fatal(err)
		}
		_, err = readRelease(t.Context(), func(ocispec.Descriptor) oci.Content { return oci.Blob{Data: packed.Bytes()}.Content }, manifest, "2.15.0")
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "format version 2") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
