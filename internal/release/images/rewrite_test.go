package images_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

const (
	held     = "x.org/a:v1"
	mirrored = "m:5000/a:v1@sha256:0"
)

func rewrite(t rapid.TB, manifests, ref string) string {
	t.Helper()
	out, err := images.Rewrite([]byte(manifests), func(found string) (string, bool) { return mirrored, found == ref })
	if err != nil {
		t.Fatalf("%v in\n%s", err, manifests)
	}
	return string(out)
}

// changeable holds places that can take any spelling.
var changeable = map[string]func(ref string) string{
	"flag and value": func(ref string) string { return container("args: [--manager, " + ref + "]") },
	"lines":          func(ref string) string { return variables("ALL", "1="+ref+"\n\n2="+ref+",x.org/a:v10") },
	"script":         func(ref string) string { return file("echo ü\nrun '" + ref + "' ${X:-" + ref + "}") },
	"YAML":           func(ref string) string { return file("a:\n  b: [" + ref + "]\n  c: |\n    d: \"" + ref + "\"") },
	"JSON":           func(ref string) string { return file(`{"a": "{\"b\":\"` + ref + `\"}"}`) },
	"Secret":         func(ref string) string { return secret("config", "image: "+ref+"\n") },
	"alias":          func(ref string) string { return custom + "a: &a " + ref + "\n  b: *a" },
	"passed on": func(ref string) string {
		return container("env: [{name: A, value: " + ref + "}], args: ['--image=$(A)']")
	},
}

func TestRewriteChangesEveryPlace(t *testing.T) {
	for name, place := range changeable {
		with := func(ref string) string { return container("image: "+ref) + "---\n" + place(ref) }
		if got := rewrite(t, with(held), held); got != with(mirrored) {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, with(mirrored))
		}
	}
}

func TestRewriteReadsEscapes(t *testing.T) {
	if got, want := rewrite(t, custom+`a: "\n\x78.org/a:\
    v1\t"`, held), custom+`a: "\n`+mirrored+`\t"`; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// unchangeable holds places that keep the spelling of held.
var unchangeable = map[string]string{
	"put together by the kubelet": variables("TAG", "v1", "HELPER", "x.org/a:$(TAG)"),
	"split":                       custom + "image: {repository: x.org/a, tag: v1}",
	"a tag is appended":           variables("BASE_IMAGE", "x.org/a"),
	"a digest is appended":        custom + "a: {image: " + held + ", digest: '" + sum + "'}",
	"a suffix is appended":        file("run " + held + "$SUFFIX"),
	"the tag alone":               container("image: " + held + ", env: [{name: INIT_IMAGE_VERSION, value: v1}]"),
	"immutable":                   file(held) + "immutable: true",
	"a StorageClass":              "kind: StorageClass\nparameters: {helper: " + held + "}",
	"a selector":                  custom + "selector: {runs: " + held + "}",
	"an anchor in the label":      custom + "image: &a " + held + "\n  labels: {runs: *a}",
	"the default of a CRD":        "kind: CustomResourceDefinition\nspec: {image: {default: " + held + "}}",
	"checksummed": file(held) + "---\nkind: Deployment\n" +
		"spec: {template: {metadata: {annotations: {checksum/config: abc}}, spec: {volumes: [{configMap: {name: m}}]}}}",
}

func TestRewriteChangesNoPlaceIfOneMustStay(t *testing.T) {
	for name, place := range unchangeable {
		manifests := container("image: "+held) + "---\n" + place
		if got := rewrite(t, manifests, held); got != manifests {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

// Whatever places a service has, and in whatever order, each image ends with one spelling, and a second run changes nothing.
func TestRewriteLeavesOneSpelling(t *testing.T) {
	const other, otherMirrored = "y.org/b:v2", "m:5000/b:v2"
	replace := func(ref string) (string, bool) {
		to, ok := map[string]string{held: mirrored, other: otherMirrored}[ref]
		return to, ok
	}
	rapid.Check(t, func(t *rapid.T) {
		// The checksum would bind the other ConfigMaps too, as they have one name.
		staying := slices.DeleteFunc(slices.Sorted(maps.Keys(unchangeable)), func(name string) bool { return name == "checksummed" })
		var documents [][2]string
		becomes := map[string]string{held: mirrored, other: otherMirrored}
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(staying), 0, 1).Draw(t, "staying") {
			documents, becomes[held] = append(documents, [2]string{unchangeable[name], unchangeable[name]}), held
		}
		for _, name := range rapid.SliceOf(rapid.SampledFrom(slices.Sorted(maps.Keys(changeable)))).Draw(t, "changing") {
			ref := rapid.SampledFrom([]string{held, other}).Draw(t, "image")
			documents = append(documents, [2]string{changeable[name](ref), changeable[name](becomes[ref])})
		}
		var input, want string
		for _, document := range rapid.Permutation(documents).Draw(t, "order") {
			input, want = input+"\n---\n"+document[0], want+"\n---\n"+document[1]
		}
		for _, manifests := range []string{input, want} {
			if got, err := images.Rewrite([]byte(manifests), replace); err != nil || string(got) != want {
				t.Fatalf("got %v and\n%s\nwant\n%s", err, got, want)
			}
		}
	})
}

func TestRewriteKeepsAnIPv6HostOutOfFiles(t *testing.T) {
	manifests := container("image: "+held) + "---\n" + custom + `file: "a: ` + held + `\nb: c"`
	got, err := images.Rewrite([]byte(manifests), func(string) (string, bool) { return "[::1]:5000/a:v1", true })
	if err != nil || string(got) != manifests {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestRewriteAndLookAlikes(t *testing.T) {
	for _, tt := range []struct{ ref, marked string }{
		{"redis:7", container("image: «redis:7», env: [{name: REDIS_ADDR, value: redis:7}, {name: A, value: 'redis://redis:7'}]")},
		{"redis:7", container("image: redis:7, args: [--with=redis:7]")},
		{"redis:7.4", container("image: «redis:7.4», args: [--with=«redis:7.4», redis]")},
		{"o/a:1", container("image: o/a:1, args: [--image-registry=docker.io, --agent-image=o/a:1]")},
		{"o/a:1", container("image: o/a:1, env: [{name: R, value: x.org}, {name: A, value: o/a:1}], args: ['$(R)/$(A)']")},
		{"redis", container("image: «redis», env: [{name: A, value: redis}]")},
		{"redis", "labels: {from: &i redis}\ncontainers: [{image: *i}]"},
	} {
		ref, _ := images.Normalize(tt.ref)
		input := strings.NewReplacer("«", "", "»", "").Replace(tt.marked)
		if got, want := rewrite(t, input, ref), strings.ReplaceAll(tt.marked, "«"+tt.ref+"»", mirrored); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

// However a string is quoted, folded and nested, only the reference changes.
func TestRewriteKeepsAllElse(t *testing.T) {
	pieces := rapid.SampledFrom([]string{" " + held + " ", "\n" + held + "\n", "word", " ", "\n", "\n  ", "\t", "ü", "'", `"`, "\u2028", "\u00a0", "a: ", "- ", ",", "\r\n"})
	styles := rapid.SampledFrom([]yaml.Style{0, yaml.SingleQuotedStyle, yaml.DoubleQuotedStyle, yaml.LiteralStyle, yaml.FoldedStyle})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		if rapid.Bool().Draw(t, "nested") {
			nested, _ := json.Marshal([]string{text})
			text = string(nested)
		} else {
			text = "] " + text
		}
		input, err := yaml.Marshal(map[string]*yaml.Node{"a": {Kind: yaml.ScalarNode, Value: text, Style: styles.Draw(t, "style")}})
		var before, after struct{ A string }
		if err != nil || yaml.Unmarshal(input, &before) != nil {
			t.Skip("the encoder cannot write it")
		}
		output := rewrite(t, string(input), held)
		if err := yaml.Unmarshal([]byte(output), &after); err != nil || after.A != strings.ReplaceAll(before.A, held, mirrored) {
			t.Fatalf("%q became %q, %v", input, output, err)
		}
	})
}
