package releasefile_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/shturval-updater/shturval-updater/internal/release/images"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
	"github.com/shturval-updater/shturval-updater/test/fuzzing"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func TestMain(m *testing.M) { fuzzing.Run(m, 3000) }

var seeds = []string{head + `kind: Release
notes: notes.md
updater: {chart: ./updater, minVersion: v1.0.0}
remove: [{name: old, namespace: ns}]
nodeConfig: {name: node, namespace: ns, chart: ./node}
kubernetes: {version: 1.34.3, programs: {linux/amd64: ./bin}, images: [{ref: "pause:3.10"}]}
images:
  - {ref: nginx, from: "oci:dir:v1", as: team/nginx}
`, "\uFEFF" + head + `services:
  - &a
    name: a
    namespace: ns
    chart: c
    beforeKubernetes: true
    values: &v
      enabled: yes
      list: [1, 2.5, null, "x"]
      text: |
        one
         two
  - <<: *a
    name: b
    dependsOn: [a]
    imageValues: [all.yaml]
    values: {<<: *v, more: {a: 1}}
`}

func FuzzParse(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkParse(t, data) })
}

func TestParseDamagedFiles(t *testing.T) {
	accepted := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) { accepted[checkParse(t, fuzzing.Mutate(t, seeds))]++ })
	if accepted[true] == 0 || accepted[false] == 0 {
		t.Errorf("%d inputs were accepted and %d refused, want some of each", accepted[true], accepted[false])
	}
}

// checkParse reports whether the input was accepted. If so, it must be valid, and read the same when written plainly.
func checkParse(t rapid.TB, data []byte) bool {
	f, err := releasefile.Parse(data)
	if (f == nil) == (err == nil) {
		t.Fatalf("%q gave %+v and %v, want one of them", data, f, err)
	}
	if err != nil {
		return false
	}
	checkValid(t, f)
	want := written(t, f)
	again, err := releasefile.Parse([]byte(want))
	if err != nil {
		t.Fatalf("%q was accepted, but not as\n%s\n%v", data, want, err)
	}
	if got := written(t, again); got != want {
		t.Fatalf("%q gave\n%s\nand that gave\n%s", data, want, got)
	}
	return true
}

func checkValid(t rapid.TB, f *releasefile.File) {
	if v, err := versionmap.ParseVersion(string(f.Version)); err != nil || v.String() != string(f.Version) || f.VersionMap == "" {
		t.Fatalf("accepted %+v", f)
	}
	for _, image := range f.Images {
		if ref, err := images.Normalize(image.Ref); err != nil || ref != image.Ref {
			t.Fatalf("accepted the image %+v", image)
		}
	}
	// Each pass takes the services whose turn has come. A circle, a stranger or a repeated name leaves some out.
	done := map[string]bool{}
	for range f.Services {
		for _, s := range f.Services {
			if s.Name != "" && s.Namespace != "" && s.Chart != "" && !slices.ContainsFunc(s.DependsOn, func(name string) bool { return !done[name] }) {
				done[s.Name] = true
			}
		}
	}
	if len(done) != len(f.Services) {
		t.Fatalf("only %v of %+v can be updated", done, f.Services)
	}
}

func written(t rapid.TB, f *releasefile.File) string {
	text, err := yaml.Marshal(plainly(reflect.ValueOf(f)))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// plainly quotes all text, sorts keys and leaves out empty fields.
func plainly(v reflect.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch v.Kind() {
	case reflect.Invalid:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case reflect.Pointer, reflect.Interface:
		return plainly(v.Elem())
	case reflect.String:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: v.String()}
	case reflect.Slice:
		node.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			node.Content = append(node.Content, plainly(item))
		}
	case reflect.Map:
		for _, key := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			node.Content = append(node.Content, plainly(key), plainly(v.MapIndex(key)))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() {
				node.Content = append(node.Content, plainly(reflect.ValueOf(field.Tag.Get("yaml"))), plainly(value))
			}
		}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v)}
	}
	return node
}
