package containerd

import (
	"bytes"

	"github.com/BurntSushi/toml"
)

// table is a TOML table. It has no fixed type, as whatever the administrator has written must survive.
type table map[string]any

func parseTable(text []byte) (table, error) {
	t := table{}
	return t, toml.Unmarshal(text, &t)
}

// at returns the table below the keys, or nil.
func (t table) at(keys ...string) table {
	for _, key := range keys {
		t, _ = t[key].(map[string]any)
	}
	return t
}

func (t table) text(keys ...string) string {
	value, _ := t.at(keys[:len(keys)-1]...)[keys[len(keys)-1]].(string)
	return value
}

func (t table) texts(key string) (texts []string) {
	list, _ := t[key].([]any)
	for _, item := range list {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// set makes the tables on the way.
func (t table) set(value any, keys ...string) {
	for _, key := range keys[:len(keys)-1] {
		if t.at(key) == nil {
			t[key] = map[string]any{}
		}
		t = t.at(key)
	}
	t[keys[len(keys)-1]] = value
}

func encode[T any](value T) (string, error) {
	var text bytes.Buffer
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(value)
	return text.String(), err
}
