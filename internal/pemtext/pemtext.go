// Package pemtext reads PEM files as editors save them. Package encoding/pem silently passes over
// a block that follows a byte order mark.
package pemtext

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"os"
)

// WithoutBOM drops every byte order mark, as files joined with cat have one each.
func WithoutBOM(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\uFEFF"), nil) }

// Blocks returns the blocks of one type, each in one spelling, so that they can be compared as text.
func Blocks(text []byte, blockType string) (blocks []string) {
	for block, rest := pem.Decode(WithoutBOM(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == blockType {
			blocks = append(blocks, string(pem.EncodeToMemory(block)))
		}
	}
	return blocks
}

// LoadKeyPair reads a certificate chain and its key from files.
func LoadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := os.ReadFile(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(WithoutBOM(cert), WithoutBOM(key))
}
