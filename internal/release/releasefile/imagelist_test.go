package releasefile_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

func TestParseImageListReadsFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "quay.io/calico/node:v3\nbusybox:1.37\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"quay.io/calico/node:v3", "docker.io/library/busybox:1.37"}
	for _, text := range []string{
		clean, wide, "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), clean + "\uFEFF" + clean,
		"# Calico\n\n\tquay.io/calico/node:v3\u00a0 # the agent\nbusybox:1.37\ndocker.io/library/busybox:1.37",
	} {
		if got, err := releasefile.ParseImageList([]byte(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("ParseImageList(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseImageListRefuses(t *testing.T) {
	var long strings.Builder
	for i := range 5001 {
		fmt.Fprintf(&long, "a:%d\n", i)
	}
	for text, want := range map[string]string{
		"# nothing\n":       "lists no image",
		"images\na:1":       `line 1: "images" is not an image`,
		"a:1\r\na:2 b:2":    `line 2: "a:2 b:2" is not an image`,
		"<!DOCTYPE html>\n": "line 1",
		"a\x00:\x001\x00":   "not UTF-8",
		long.String():       "over the limit of 5000",
	} {
		if _, err := releasefile.ParseImageList([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func TestImageEntriesMergePlainReferencesAndEntries(t *testing.T) {
	f, err := releasefile.Parse([]byte(head + "images: [{ref: 'a:1', from: 'oci:dir'}, 'c:1']\nservices:" + service("s", "images: ['a:1', {ref: 'b:1', as: x/b}]")))
	if err != nil {
		t.Fatal(err)
	}
	const a, b, c = "docker.io/library/a:1", "docker.io/library/b:1", "docker.io/library/c:1"
	want := map[string]releasefile.Image{a: {Ref: a, From: "oci:dir"}, b: {Ref: b, As: "x/b"}, c: {Ref: c}}
	if got, err := f.ImageEntries(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("ImageEntries() = %v, %v; want %v", got, err, want)
	}
}
