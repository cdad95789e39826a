package support

import (
	"encoding/json"
	"regexp"

	"github.com/shturval-updater/shturval-updater/internal/redact"
)

// omitted stands for whatever is left out.
const omitted = "(omitted)"

const (
	secretName = `(?:"auth|password|passwd|passphrase|secret|token|credentials?|cookie|(?:api|access|private|secret|certificate)[_-]?key|key-data)`
	// A value's quotes may be escaped, as in a log of JSON lines.
	secretValue = `(?:\\"(?:[^\\\n]|\\[^"]|\\\\\\")*\\"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s"]+)`
)

var masks = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`), omitted},
	// The login and the query of a URL.
	{regexp.MustCompile(`(://)[^\s"/]*@`), "${1}" + omitted + "@"},
	{regexp.MustCompile(`(://[\w.%~+-]+:)[^\s"@/]*[^\s"@/\d][^\s"@]*@`), "${1}" + omitted + "@"},
	{regexp.MustCompile(`(://[^\s"?]*\?)(?:[^\s"\\]|\\u0026)+`), "${1}" + omitted},
	{regexp.MustCompile(`(?i)(authorization\\?"?\s*[:=][\s\["\\]*)(?:\w+ +)?[^\s"\\\]]+`), "${1}" + omitted},
	{regexp.MustCompile(`\b(Bearer|Basic) +[\w.~+/=-]{12,}`), "${1} " + omitted},
	{regexp.MustCompile(`(?i)(` + secretName + `\\?["']?[ \t]*[:=][ \t]*)` + secretValue), "${1}" + omitted},
	{regexp.MustCompile(`(?i)(--[\w-]*` + secretName + `[ \t]+)` + secretValue), "${1}" + omitted},
	// A JSON web token, and a bootstrap token.
	{regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]*`), omitted},
	{regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`), omitted},
	// Encoded data: longer than a digest or, as kubeadm prints a certificate key, alone on its line.
	{regexp.MustCompile(`(?m)[A-Za-z0-9+/]{160,}=*|^[A-Za-z0-9+/]{44,}=*\r?$`), omitted},
}

// mask hides what looks like a secret in free text.
func mask(text string) string {
	text = redact.Text(text)
	for _, m := range masks {
		text = m.pattern.ReplaceAllString(text, m.replacement)
	}
	return text
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// maskJSON masks each string by itself, so that the document stays valid.
func maskJSON(data []byte) []byte {
	// Keys and most values come again and again, and the patterns are slow.
	done := map[string][]byte{}
	return jsonString.ReplaceAllFunc(data, func(quoted []byte) []byte {
		if done[string(quoted)] == nil {
			var text string
			_ = json.Unmarshal(quoted, &text) // Marshal wrote it.
			done[string(quoted)], _ = json.Marshal(mask(text))
		}
		return done[string(quoted)]
	})
}
