// Package safetext handles text from outside: PEM files as editors save them, YAML that would cost far more
// to decode than its size suggests, and messages that must not drive a terminal.
package safetext

import (
	"strings"
	"unicode"
)

// Printable keeps what a registry, a chart or a host wrote into a status from driving the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}

// OneLine is Printable without line breaks.
func OneLine(text string) string { return strings.ReplaceAll(Printable(text), "\n", " ") }
