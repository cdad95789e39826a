package versionmap_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/versionmap"
)

const (
	header = "apiVersion: update.shturval.dev/v1\nkind: VersionMap\nchannel: stable\nrevision: 7\nreleases:\n"
	clean  = header + `  - {version: 2.10.0, kubernetes: 1.33.4, supportedUntil: 2027-06-30}
  - {version: 2.10.1, kubernetes: 1.33.4, from: "2.10", withdrawn: "loses ingress rules"}
  - {version: 2.11.0, kubernetes: 1.34.3, from: ">=2.10.0 <2.11.0"}
`
)

func cleanMap() *versionmap.Map {
	return &versionmap.Map{Channel: "stable", Revision: 7, Releases: []versionmap.Release{
		{Version: "2.10.0", Kubernetes: "1.33.4", SupportedUntil: "2027-06-30"},
		{Version: "2.10.1", Kubernetes: "1.33.4", From: "2.10", Withdrawn: "loses ingress rules"},
		{Version: "2.11.0", Kubernetes: "1.34.3", From: ">=2.10.0 <2.11.0"},
	}}
}

func edit(old, replacement string) string { return strings.Replace(clean, old, replacement, 1) }

func TestParseReadsFilesAsPeopleWriteThem(t *testing.T) {
	for name, file := range map[string]string{
		"clean":            clean,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"document markers": "---\n" + clean + "---\n",
		"leading v":        strings.NewReplacer("version: 2", "version: v2", "kubernetes: ", "kubernetes: v").Replace(clean),
		"unquoted range":   edit(`"2.10"`, "2.10"),
		"padded revision":  edit("revision: 7", `revision: "007"`),
		"anchors, merges and any order": header + `  - {version: 2.11.0, kubernetes: 1.34.3, from: ">=2.10.0 <2.11.0", withdrawn: }
  - &base {version: 2.10.0, kubernetes: &k 1.33.4, supportedUntil: 2027-06-30}
  - <<: *base
    version: 2.10.1
    kubernetes: *k
    supportedUntil: null
    from: 2.10
    withdrawn: >
      loses ingress
      rules
`,
	} {
		t.Run(name, func(t *testing.T) {
			got, err := versionmap.Parse([]byte(file))
			if err != nil || !reflect.DeepEqual(got, cleanMap()) {
				t.Errorf("Parse() = %+v, %v; want %+v", got, err, cleanMap())
			}
		})
	}
}

func TestParseNamesTheFault(t *testing.T) {
	var many strings.Builder
	for i := range 2001 {
		fmt.Fprintf(&many, "  - version: 1.0.%d\n", i)
	}
	for _, tt := range []struct{ name, file, want string }{
		{"empty", "# nothing\n", "is empty"},
		{"not a mapping", "- a\n", "line 1: expected the fields apiVersion"},
		{"two documents", clean + "---\n" + clean, "line 9: a second YAML document"},
		{"too large", clean + strings.Repeat("#", 1<<20), "limit of 1 MiB"},
		{"too many releases", header + many.String(), "has 2001 entries"},
		{"no releases", header, "line 5: releases: must be a list"},
		{"other kind", edit("VersionMap", "Release"), `line 2: kind: is "Release"`},
		{"other apiVersion", edit("/v1", "/v2"), "line 1: apiVersion"},
		{"misspelt field", edit("releases", "relases"), `line 5: unknown field "relases"`},
		{"field in another case", edit("withdrawn", "Withdrawn"), `line 7: unknown field "Withdrawn"`},
		{"repeated field", edit("revision: 7", "revision: 7\nrevision: 8"), `line 5: mapping key "revision" already defined at line 4`},
		{"channel unfit for a tag", edit("stable", "a/b"), `line 3: channel: "a/b"`},
		{"channel like a tag", edit("stable", "lts-2"), "ends like the revision"},
		{"revision zero", edit("revision: 7", "revision: 0"), "line 4: revision: must be 1 or more"},
		{"fractional revision", edit("revision: 7", "revision: 7.5"), `"7.5" is not a whole number`},
		{"two-part version", edit("2.10.0,", "2.10,"), `line 6: version: "2.10" is not a version`},
		{"two-part Kubernetes", edit("1.34.3", "1.30"), `line 8: kubernetes: "1.30" is not a version`},
		{"no version", edit("version: 2.11.0, ", ""), "line 8: version: is missing"},
		{"Kubernetes for some", edit("kubernetes: 1.34.3, ", ""), "line 8: kubernetes: is missing"},
		{"repeated version", edit("2.10.1", "v2.10.0"), "line 7: version: 2.10.0 is listed twice"},
		{"bad range", edit(`"2.10"`, "latest"), `line 7: from: "latest" is not a range`},
		{"range without blanks", edit(`"2.10"`, "2.9-2.11"), "a range needs blanks"},
		{"versions with a comma", edit(`"2.10"`, `"2.10.0, 2.10.1"`), "line 7: from: \"2.10.0, 2.10.1\" asks for several versions at once"},
		{"versions with a blank", edit(`"2.10"`, `"2.10.0 || 2.8.x v2.9.x"`), "join them with ||"},
		{"a range that matches nothing", edit(">=2.10.0 <2.11.0", "2.8"), "line 8: from: \"2.8\" matches no release before 2.11.0"},
		{"a range of later releases", edit(">=2.10.0 <2.11.0", ">=2.11.0"), "matches no release before"},
		{"list for a range", edit(`"2.10"`, "[2.10.0]"), "line 7: from: must be one piece of text"},
		{"unquoted >", header + "  - version: 2.0.0\n    from: >=1.0.0\n", "put a range in quotes"},
		{"tab", header + "\t- version: 2.0.0\n", "not tabs"},
		{"no-break space", "kind:\u00a0VersionMap\nchannel: stable\n", "no-break spaces"},
		{"unquoted !=", header + "  - version: 2.0.0\n    from: !=1.0.1 <2.0.0\n", "line 7: from: must be one piece of text"},
		{"withdrawn false", edit(`"loses ingress rules"`, "false"), "line 7: withdrawn: takes the reason"},
		{"impossible date", edit("06-30", "06-31"), `line 6: supportedUntil: "2027-06-31" is not a date`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if _, err := versionmap.Parse([]byte(tt.file)); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("Parse() error = %v, want one with %q", err, tt.want)
			}
		})
	}
}

func TestDecodeIgnoresUnknownFields(t *testing.T) {
	stored, err := json.Marshal(cleanMap())
	if err != nil {
		t.Fatal(err)
	}
	newer := strings.ReplaceAll(string(stored), "{", `{"future":[1],`)
	if got, err := versionmap.Decode([]byte(newer)); err != nil || !reflect.DeepEqual(got, cleanMap()) {
		t.Errorf("Decode() = %+v, %v; want %+v", got, err, cleanMap())
	}
}

func TestDecodeValidates(t *testing.T) {
	for stored, want := range map[string]string{
		`{"channel":`: "unexpected end",
		`null`:        "channel",
		`{"channel":"stable","revision":1,"releases":[{"version":"2.10"}]}`: `releases[0].version: "2.10"`,
	} {
		if _, err := versionmap.Decode([]byte(stored)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Decode(%s) error = %v, want one with %q", stored, err, want)
		}
	}
}

func TestParseVersion(t *testing.T) {
	for in, want := range map[string]string{"2.15.0": "2.15.0", "v2.15.0": "2.15.0", "2.15.0-rc.1": "2.15.0-rc.1"} {
		if v, err := versionmap.ParseVersion(in); err != nil || v.String() != want {
			t.Errorf("ParseVersion(%q) = %v, %v; want %s", in, v, err, want)
		}
	}
	for _, in := range []string{"", "2", "2.10", "vv2.1.0", "2.010.0", "2024-01-15", "2.1.0+a", "2.1.0+", "2.1.0-", "2.1.0-" + strings.Repeat("a", 60)} {
		if v, err := versionmap.ParseVersion(in); err == nil {
			t.Errorf("ParseVersion(%q) = %v, want an error", in, v)
		}
	}
}

func TestFind(t *testing.T) {
	if r, ok := cleanMap().Find("v2.11.0"); !ok || r.Kubernetes != "1.34.3" {
		t.Errorf("Find(v2.11.0) = %+v, %t", r, ok)
	}
	if r, ok := cleanMap().Find("2.11"); ok {
		t.Errorf("Find(2.11) = %+v, want none", r)
	}
}
