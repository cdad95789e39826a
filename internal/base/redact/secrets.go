package redact

import "regexp"

// Omitted stands for whatever is left out.
const Omitted = "(omitted)"

const (
	secretName = `(?:"auth|password|passwd|passphrase|secret|token|credentials?|cookie|(?:api|access|private|secret|certificate)[_-]?key|key-data)`
	// A value's quotes may be escaped, as in a log of JSON lines.
	secretValue = `(?:\\"(?:[^\\\n]|\\[^"]|\\\\\\")*\\"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s"]+)`
)

var masks = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`), Omitted},
	// The login and the query of a URL.
	{regexp.MustCompile(`(://)[^\s"/]*@`), "${1}" + Omitted + "@"},
	{regexp.MustCompile(`(://[\w.%~+-]+:)[^\s"@/]*[^\s"@/\d][^\s"@]*@`), "${1}" + Omitted + "@"},
	{regexp.MustCompile(`(://[^\s"?]*\?)(?:[^\s"\\]|\\u0026)+`), "${1}" + Omitted},
	{regexp.MustCompile(`(?i)(authorization\\?"?\s*[:=][\s\["\\]*)(?:\w+ +)?[^\s"\\\]]+`), "${1}" + Omitted},
	{regexp.MustCompile(`\b(Bearer|Basic) +[\w.~+/=-]{12,}`), "${1} " + Omitted},
	{regexp.MustCompile(`(?i)(` + secretName + `\\?["']?[ \t]*[:=][ \t]*)` + secretValue), "${1}" + Omitted},
	{regexp.MustCompile(`(?i)(--[\w-]*` + secretName + `[ \t]+)` + secretValue), "${1}" + Omitted},
	// A JSON web token, and a bootstrap token.
	{regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]*`), Omitted},
	{regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`), Omitted},
	// Encoded data: longer than a digest or, as kubeadm prints a certificate key, alone on its line.
	{regexp.MustCompile(`(?m)[A-Za-z0-9+/]{160,}=*|^[A-Za-z0-9+/]{44,}=*\r?$`), Omitted},
}

// Secrets hides what looks like a secret in free text.
func Secrets(text string) string {
	text = Text(text)
	for _, m := range masks {
		text = m.pattern.ReplaceAllString(text, m.replacement)
	}
	return text
}
