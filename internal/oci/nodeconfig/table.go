package nodeconfig

import (
	"bytes"

	"github.com/BurntSushi/toml"
)

// Table is a TOML table. It has no fixed type, as whatever the administrator has written must survive.
type Table map[string]any

// ParseTable reads a TOML file.
func ParseTable(text []byte) (Table, error) {
	t := Table{}
	return t, toml.Unmarshal(text, &t)
}

// At returns the table below the keys, or nil.
func (t Table) At(keys ...string) Table {
	for _, key := range keys {
		t, _ = t[key].(map[string]any)
	}
	return t
}

// Text returns the string below the keys, or "".
func (t Table) Text(keys ...string) string {
	value, _ := t.At(keys[:len(keys)-1]...)[keys[len(keys)-1]].(string)
	return value
}

// Texts returns the strings in a list.
func (t Table) Texts(key string) (texts []string) {
	list, _ := t[key].([]any)
	for _, item := range list {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// Set makes the tables on the way.
func (t Table) Set(value any, keys ...string) {
	for _, key := range keys[:len(keys)-1] {
		if t.At(key) == nil {
			t[key] = map[string]any{}
		}
		t = t.At(key)
	}
	t[keys[len(keys)-1]] = value
}

// Encode writes TOML without indents.
func Encode(value any) (string, error) {
	var text bytes.Buffer
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(value)
	return text.String(), err
}
