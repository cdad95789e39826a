package releasefile

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// ParseImageList reads a file with one image on each line, in which "#" starts a comment.
// It returns the references in full, in the file's order and without repeats.
func ParseImageList(data []byte) ([]string, error) {
	if len(data) > MaxSize {
		return nil, errTooLarge
	}
	data = safetext.UTF8(data)
	var refs []string
	seen := map[string]bool{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		ref, err := listedImage(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if ref != "" && !seen[ref] {
			seen[ref], refs = true, append(refs, ref)
		}
	}
	if len(refs) == 0 {
		return nil, errors.New("the file lists no image; write one on each line")
	}
	return refs, atMost("the file", len(refs), maxImages)
}

// listedImage returns "" for a line without one.
func listedImage(line string) (string, error) {
	if strings.Contains(line, "\x00") {
		return "", errors.New("the file is not UTF-8; save it as that")
	}
	text, _, _ := strings.Cut(line, "#")
	// Files that were joined keep their byte order marks, and DOS ends one with Ctrl-Z.
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Cc) })
	if text == "" {
		return "", nil
	}
	ref, err := images.Normalize(text)
	// A heading such as "images" is a valid reference too.
	if err != nil || !strings.ContainsAny(text, "/:") {
		shown := redact.Address(text)
		if redact.HasLogin(line) {
			shown = redact.Address(line) // The "#" may be part of a password.
		}
		return "", fmt.Errorf("%.200q is not an image; write one on each line, as in quay.io/calico/node:v3.32.1, and # before anything else", shown)
	}
	return ref, nil
}
