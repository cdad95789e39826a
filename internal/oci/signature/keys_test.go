package signature_test

import (
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
)

func TestParsePublicKeys(t *testing.T) {
	private, public, err := signature.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	key := string(public)
	fromWindows := "\uFEFF" + strings.ReplaceAll(key, "\n", "\r\n")
	for name, tt := range map[string]struct {
		text string
		want int
	}{
		"one":                 {key, 1},
		"no final line break": {strings.TrimSpace(key), 1},
		"joined, with a note": {"# 2026\n" + key + fromWindows + fromWindows, 3},
		"empty":               {"", 0},
		"the second damaged":  {key + strings.Replace(key, "MFkw", "!", 1), 0},
		"private":             {key + string(private), 0},
	} {
		if keys, err := signature.ParsePublicKeys([]byte(tt.text)); len(keys) != tt.want || (err != nil) != (tt.want == 0) {
			t.Errorf("%s: got %d keys and %v, want %d", name, len(keys), err, tt.want)
		}
	}
}
