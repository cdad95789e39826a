package compatibility

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

const fixtures = "testdata/v1/"

func TestTheFixturesAreUntouched(t *testing.T) {
	const want = "ca8bd0303ee14ca273298d3d8b8c6eff9542d2d3efea55cb541700abaff29a12"
	hash := sha256.New()
	ok(t, fs.WalkDir(os.DirFS(fixtures), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fmt.Fprintf(hash, "%x  %s\n", sha256.Sum256(read(t, name)), name)
		}
		return err
	}))
	if got := fmt.Sprintf("%x", hash.Sum(nil)); got != want {
		t.Errorf("%s has the hash %s, want %s; restore it, and give a new format a folder of its own", fixtures, got, want)
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(fixtures, name))
	ok(t, err)
	return data
}

// wantKept fails unless got, as JSON, has every value of the pinned JSON or YAML. It may have more fields.
func wantKept[T any](t *testing.T, what string, pinned []byte, got T) {
	t.Helper()
	var before, after any
	ok(t, json.Unmarshal(marshal(t, got), &after))
	ok(t, yaml.Unmarshal(pinned, &before))
	if before == nil {
		t.Fatalf("%s pins nothing", what)
	}
	compare(t, what, before, after)
}

func compare(t *testing.T, path string, before, after any) {
	t.Helper()
	switch before := before.(type) {
	case map[string]any:
		fields, _ := after.(map[string]any)
		for key, value := range before {
			compare(t, path+"."+key, value, fields[key])
		}
	case []any:
		items, _ := after.([]any)
		if len(items) != len(before) {
			t.Errorf("%s has %d items, want %d", path, len(items), len(before))
			return
		}
		for i, value := range before {
			compare(t, fmt.Sprintf("%s[%d]", path, i), value, items[i])
		}
	default:
		if normal(before) != normal(after) {
			t.Errorf("%s is %v, want %v", path, after, before)
		}
	}
}

// normal spells a duration as Go does, which reads "40m" and writes "40m0s".
func normal(value any) any {
	if text, is := value.(string); is {
		if duration, err := time.ParseDuration(text); err == nil {
			return duration
		}
	}
	return value
}

// decode is strict, so a field that today's type has lost is an error.
func decode[T any](t *testing.T, name string, into T) {
	t.Helper()
	ok(t, yaml.UnmarshalStrict(read(t, name), into))
}

func marshal[T any](t *testing.T, value T) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	ok(t, err)
	return text
}
