package safetext

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
)

// WithoutBOM is UTF8, and drops every byte order mark, as files joined with cat have one each.
// Package encoding/pem silently passes over a block that follows one.
func WithoutBOM(text []byte) []byte { return bytes.ReplaceAll(UTF8(text), []byte("\uFEFF"), nil) }

// PEMBlocks returns the blocks of one type, each in one spelling, so that they can be compared as text.
func PEMBlocks(text []byte, blockType string) (blocks []string) {
	for block, rest := pem.Decode(WithoutBOM(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == blockType {
			blocks = append(blocks, string(pem.EncodeToMemory(block)))
		}
	}
	return blocks
}

// LoadKeyPair reads a certificate chain and its key from files.
func LoadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := ReadText(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadText(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(WithoutBOM(cert), WithoutBOM(key))
}
