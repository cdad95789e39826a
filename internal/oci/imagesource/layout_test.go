package imagesource

import (
	"path/filepath"
	"testing"
)

func TestCutLayout(t *testing.T) {
	// On Windows the temporary folder starts with a drive.
	for _, want := range []string{"dist/image", filepath.ToSlash(t.TempDir())} {
		for suffix, wantTag := range map[string]string{"": "", ":1.0": "1.0", ":example.com/app:1.0": "example.com/app:1.0"} {
			if dir, tag := CutLayout(want + suffix); dir != want || tag != wantTag {
				t.Errorf("CutLayout(%q) = %q, %q, want %q, %q", want+suffix, dir, tag, want, wantTag)
			}
		}
	}
}
