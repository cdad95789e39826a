package images_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

const (
	pod    = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  "
	custom = "apiVersion: example.com/v1\nkind: Widget\nspec:\n  "
)

// find returns the Certain images of a YAML stream, normalised, sorted and without repeats.
func find(manifests []byte) ([]string, error) {
	found, err := images.Scan(manifests)
	var refs []string
	for _, f := range found {
		if f.Confidence == images.Certain {
			refs = append(refs, f.Ref)
		}
	}
	return refs, err
}

func TestNormalize(t *testing.T) {
	pin := "@sha256:" + strings.Repeat("a", 64)
	for ref, want := range map[string]string{
		"nginx":                   "docker.io/library/nginx:latest",
		"index.docker.io/a/b:1":   "docker.io/a/b:1",
		"localhost:5000/a":        "localhost:5000/a:latest",
		"example.com/a" + pin:     "example.com/a" + pin,
		"example.com/a:1.0" + pin: "example.com/a:1.0" + pin,
		"example.com/Upper":       "",
		"a:":                      "",
	} {
		if got, err := images.Normalize(ref); got != want || (err != nil) != (want == "") {
			t.Errorf("Normalize(%s) = %q, %v; want %q", ref, got, err, want)
		}
	}
}

// In each case « and » mark what is replaced, if it is a:1. Everything else must stay.
var cases = map[string]struct {
	manifest string
	found    bool
}{
	"container":           {pod + "containers:\n  - image: «a:1» # a:1\n", true},
	"init container":      {pod + `initContainers: [{name: "ü", image: "«a:1»"}]`, true},
	"ephemeral container": {pod + "ephemeralContainers: [{image: '«docker.io/library/a:1»'}]", true},
	"image volume":        {pod + "volumes: [{image: {reference: «a:1»}}, {emptyDir: {}}]", true},
	"block scalar":        {pod + "containers:\n  - image: >- # a:1\n      «a:1»\n", true},
	"anchor and tag":      {pod + "containers:\n  - image: &a !!str «a:1»\n", true},
	"merged container":    {pod + "x: &base {image: «a:1»}\n  containers: [{<<: *base}, *base]", true},
	"looping alias":       {pod + "containers: &c [&d {<<: *d, image: «a:1», more: *c}]", true},
	"JSON":                {`{"kind":"Pod","spec":{"containers":[{"image":"«a:1»"},{"image":"«a:1»"}]}}`, true},
	"CRLF and documents":  {"# x\r\n---\r\n---\r\nkind: Job\r\nspec: {template: {spec: {containers: [{image: «a:1»}]}}}\r\n", true},
	"list":                {"kind: List\nitems:\n- {apiVersion: example.com/v1, kind: Widget, image: «a:1»}", true},
	"custom pod template": {custom + `pods: [{containers: [{image: «a:1»}, {image: "$(params.image)"}]}]`, true},
	"custom image field":  {custom + "db: {image: «a:1»}\n  vm: {image: ubuntu-24.04}\n  icon: {image: 'https://example.com/a.png'}", true},
	"environment":         {pod + "containers: [{env: [{name: IMAGE, value: «a:1»}, {name: HOST, value: a:1}, {value: a}, {value: 1}]}]", false},
	"arguments":           {pod + "containers: [{command: [--image=«a:1»], args: [--image, «a:1», --y=b:1]}]", false},
	"annotation":          {custom + "metadata: {annotations: {image: «a:1»}}", false},
	"ConfigMap":           {"apiVersion: v1\nkind: ConfigMap\ndata: {image: «a:1»}", false},
	"CRD":                 {"kind: CustomResourceDefinition\nspec: {example: {containers: [{image: a:1}]}}", false},
	"no image yet":        {pod + "containers: [{image: auto}, {image: ''}, {image: null}, {}, null]", false},
}

func TestFindAndRewrite(t *testing.T) {
	for name, tt := range cases {
		t.Run(name, func(t *testing.T) {
			input := []byte(strings.NewReplacer("«", "", "»", "").Replace(tt.manifest))
			var wantFound []string
			if tt.found {
				wantFound = []string{"docker.io/library/a:1"}
			}
			if got, err := find(input); err != nil || !slices.Equal(got, wantFound) {
				t.Errorf("find() = %v, %v; want %v", got, err, wantFound)
			}
			want := strings.NewReplacer("«a:1»", "m:5000/a:1", "«docker.io/library/a:1»", "m:5000/a:1").Replace(tt.manifest)
			got, err := images.Rewrite(input, func(ref string) (string, bool) { return "m:5000/a:1", ref == "docker.io/library/a:1" })
			if err != nil || string(got) != want {
				t.Errorf("Rewrite() = %v and\n%s\nwant\n%s", err, got, want)
			}
		})
	}
}

func TestFindNamesTheObjectWithABadImage(t *testing.T) {
	if _, err := find([]byte(pod + "containers: [{image: 'app:'}]")); err == nil || !strings.Contains(err.Error(), `Pod p: "app:"`) {
		t.Errorf("got %v", err)
	}
}

func TestRewriteReplacesAllThatFindSees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var documents []string
		for _, name := range rapid.SliceOf(rapid.SampledFrom(slices.Sorted(maps.Keys(cases)))).Draw(t, "documents") {
			documents = append(documents, strings.NewReplacer("«", "", "»", "").Replace(cases[name].manifest))
		}
		input := rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(t, "mark") + strings.Join(documents, "\n---\n")
		mirrored := rapid.SampledFrom([]string{"m:5000/a:1", "[::1]:5000/a:1"}).Draw(t, "mirror")
		before, _ := find([]byte(input))
		output, err := images.Rewrite([]byte(input), func(ref string) (string, bool) { return mirrored, ref == "docker.io/library/a:1" })
		if err != nil {
			t.Fatal(err)
		}
		if after, err := find(output); err != nil || !slices.Equal(after, slices.Repeat([]string{mirrored}, len(before))) {
			t.Fatalf("found %v, %v in\n%s", after, err, output)
		}
	})
}
