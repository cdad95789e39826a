package safetext

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile reads a file or a pipe, unless that is over the limit.
func ReadFile(name string, limit int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20)
	}
	return data, err
}

// MaxTextSize is for keys, certificates, passwords and values. All of a system's CAs take a twentieth of it.
const MaxTextSize = 4 << 20

// ReadText reads a small text file as UTF-8.
func ReadText(name string) ([]byte, error) {
	data, err := ReadFile(name, MaxTextSize)
	return UTF8(data), err
}

// UTF8 decodes a text by its byte order mark, which it drops. A text without one stays as it is.
func UTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // These decoders replace what is not valid.
	return text
}
