// Package safetext handles text from outside: PEM files as editors save them, YAML that would cost far more
// to decode than its size suggests, and messages that must not drive a terminal.
package safetext
