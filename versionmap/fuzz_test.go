package versionmap_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shturval-updater/shturval-updater/test/fuzzing"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

var (
	writtenSeeds = []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), header + `  - &a {version: v2.0.0, from: "1.x || >=1.9.0-0"}
  - <<: *a
    version: 2.0.0-rc.1
    withdrawn: >
      loses <all> "rules"
`}
	storedSeeds = []string{
		`{"channel":"stable","revision":7,"releases":[{"version":"v2.1.0","from":"\u003e=2.0.0"},{"version":"2.0.0-rc.1","withdrawn":"bad"}]}`,
		"{\n\"channel\":\"lts\",\n\"future\":[1],\n\"revision\":1,\n\"releases\":[\n{\"version\":\"1.0.0\",\"kubernetes\":\"1.33.4\",\"supportedUntil\":\"2027-06-30\"}\n]}",
	}
)

type reader func([]byte) (*versionmap.Map, error)

// checkReader reports whether the input was accepted. If so, the map must be in order, and survive being stored.
func checkReader(t rapid.TB, read reader, data []byte) bool {
	m, err := read(data)
	if (m == nil) == (err == nil) {
		t.Fatalf("%q gave %+v and %v, want one of them", data, m, err)
	}
	if err != nil {
		return false
	}
	checkValid(t, m)
	stored, err := json.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := versionmap.Decode(stored); err != nil || !reflect.DeepEqual(again, m) {
		t.Fatalf("%q gave %+v, and once stored %+v, %v", data, m, again, err)
	}
	return true
}

func checkValid(t rapid.TB, m *versionmap.Map) {
	if m.Channel == "" || m.Revision < 1 || len(m.Releases) == 0 {
		t.Fatalf("accepted %+v", m)
	}
	for i, r := range m.Releases {
		version, err := versionmap.ParseVersion(r.Version)
		if err != nil || version.String() != r.Version || (r.Kubernetes == "") != (m.Releases[0].Kubernetes == "") {
			t.Fatalf("accepted the release %+v: %v", r, err)
		}
		if i == 0 {
			continue
		}
		if before, err := versionmap.ParseVersion(m.Releases[i-1].Version); err != nil || !before.LessThan(version) {
			t.Fatalf("%s comes before %s", before, version)
		}
	}
}

func fuzz(f *testing.F, read reader, seeds []string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkReader(t, read, data) })
}

func mutate(t *testing.T, read reader, seeds []string) {
	accepted := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) { accepted[checkReader(t, read, fuzzing.Mutate(t, seeds))]++ })
	if accepted[true] == 0 || accepted[false] == 0 {
		t.Errorf("%d inputs were accepted and %d refused, want some of each", accepted[true], accepted[false])
	}
}

func FuzzParse(f *testing.F)             { fuzz(f, versionmap.Parse, writtenSeeds) }
func FuzzDecode(f *testing.F)            { fuzz(f, versionmap.Decode, storedSeeds) }
func TestParseDamagedMaps(t *testing.T)  { mutate(t, versionmap.Parse, writtenSeeds) }
func TestDecodeDamagedMaps(t *testing.T) { mutate(t, versionmap.Decode, storedSeeds) }

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	const first = header + "  - &a0 {version: 1.0.0, from: '>=0.1.0 <1.0.0', withdrawn: &w '%s'}\n"
	for _, tt := range []struct {
		name       string
		read       reader
		text, want string
	}{
		{"a long text, often", versionmap.Parse, fmt.Sprintf(first, strings.Repeat("x", 1<<19)) + numbered("  - {version: 1.%d.%d, withdrawn: *w}\n", 1999), "limit of 4 MiB"},
		{"escapes", versionmap.Parse, fmt.Sprintf(first, strings.Repeat("<", 800<<10)), "limit of 4 MiB"},
		{"merges of merges", versionmap.Parse, fmt.Sprintf(first, "x") + numbered("  - &a%d {<<: [*a%[2]d, *a%[2]d, *a%[2]d]}\n", 30), "limit of 4 MiB"},
		{"a loop", versionmap.Parse, header + "  - &a {<<: *a}\n", "contains itself"},
		{"nesting", versionmap.Parse, header + "  " + strings.Repeat("[", 101) + strings.Repeat("]", 101), "limit of 100 levels"},
		{"one key, often", versionmap.Parse, "{" + strings.Repeat("a,", 50000) + "}", "50000 keys, over the limit of 32"},
		{"a tag directive", versionmap.Parse, "%TAG ! tag:x\n---\n" + clean, "%TAG"},
		{"stored size", versionmap.Decode, strings.Repeat(" ", 4<<20+1), "limit of 4 MiB"},
		{"stored entries", versionmap.Decode, `{"releases":[{}` + strings.Repeat(",{}", 2000) + "]}", "has 2001 entries"},
	} {
		if _, err := tt.read([]byte(tt.text)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want an error with %q", tt.name, err, tt.want)
		}
	}
	largest := fmt.Sprintf(first, "loses rules") + numbered("  - {<<: *a0, version: 1.%d.%d}\n", 1999)
	if !checkReader(t, versionmap.Parse, []byte(largest)) {
		t.Error("a map of 2000 merged releases was refused")
	}
}
