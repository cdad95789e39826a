package support

import (
	"encoding/json"
	"regexp"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

const omitted = redact.Omitted

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// maskJSON masks each string by itself, so that the document stays valid.
func maskJSON(data []byte) []byte {
	// Keys and most values come again and again, and the patterns are slow.
	done := map[string][]byte{}
	return jsonString.ReplaceAllFunc(data, func(quoted []byte) []byte {
		if done[string(quoted)] == nil {
			var text string
			_ = json.Unmarshal(quoted, &text) // Marshal wrote it.
			done[string(quoted)], _ = json.Marshal(redact.Secrets(text))
		}
		return done[string(quoted)]
	})
}
