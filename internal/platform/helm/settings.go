package helm

import (
	"bytes"
	"encoding/json"
)

// copyValues copies the tables, which Helm edits.
func copyValues(values map[string]any) map[string]any {
	copied := map[string]any{}
	for key, value := range values {
		if table, ok := value.(map[string]any); ok {
			value = copyValues(table)
		}
		copied[key] = value
	}
	return copied
}

// holds reports whether stored values have all of the settings. It compares JSON, as that is how Helm stores numbers.
func holds(stored, settings map[string]any) bool {
	for key, want := range settings {
		if table, ok := want.(map[string]any); ok {
			if below, _ := stored[key].(map[string]any); !holds(below, table) {
				return false
			}
			continue
		}
		a, _ := json.Marshal(stored[key]) // Both were read from YAML or JSON.
		b, _ := json.Marshal(want)
		if !bytes.Equal(a, b) {
			return false
		}
	}
	return true
}
