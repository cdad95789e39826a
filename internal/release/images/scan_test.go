package images_test

import (
	"encoding/base64"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

var sum = "sha256:" + strings.Repeat("a", 64)

func container(fields string) string { return pod + "containers: [{name: c, " + fields + "}]\n" }

func variables(pairs ...string) string {
	var list []string
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, "{name: "+pair[0]+", value: '"+pair[1]+"'}")
	}
	return container("env: [" + strings.Join(list, ", ") + "]")
}

func file(text string) string {
	return "kind: ConfigMap\nmetadata: {name: m}\ndata:\n  file: |\n    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n"
}

func secret(key, value string) string {
	return "kind: Secret\nmetadata: {name: s}\ndata:\n  " + key + ": " + base64.StdEncoding.EncodeToString([]byte(value)) + "\n"
}

func TestScan(t *testing.T) {
	// After a reference, "?" marks Possible and "!" a blocker. The others are Likely.
	for name, tt := range map[string]struct{ manifest, want string }{
		"flags":              {container("args: [--a=x.org/a:1, --b-image, x.org/b:1, -image=c:1]"), "docker.io/library/c:1 x.org/a:1? x.org/b:1"},
		"lines and commas":   {variables("IMAGES", "3.9=o/a:1\n\n4.0=o/b:1", "ALL", "x.org/c:1,x.org/d:1;e:x.org/e:1"), "docker.io/o/a:1 docker.io/o/b:1 x.org/c:1? x.org/d:1? x.org/e:1?"},
		"related":            {variables("RELATED_IMAGE_AGENT", "o/a:1", "IMAGE_HELPER", "b:1.2"), "docker.io/library/b:1.2 docker.io/o/a:1"},
		"known hosts":        {variables("A", "quay.io/a:1", "B", "registry.k8s.io/b:1", "C", "x.org/c@"+sum), "quay.io/a:1 registry.k8s.io/b:1 x.org/c@" + sum},
		"script":             {file("# was x.org/old:1\nrun \"${IMG:-o/a:1}\" --image o/b:1\ncopy docker://x.org/c:1 $HOST/d:1 x.org/e:1-$ARCH."), "docker.io/o/a:1 docker.io/o/b:1 x.org/c:1"},
		"YAML":               {file("images:\n  agent: o/a:1 # x.org/old:1\npod: {containers: [{image: busybox}, {image: auto}]}"), "docker.io/library/busybox:latest docker.io/o/a:1"},
		"JSON within JSON":   {file(`{"a": "{\"image\": \"o\\/a:1\"}"}`), "docker.io/o/a:1"},
		"template":           {file("{{ if .x }}\nimage: \"o/a:1\"\n{{ end }}\nrepository: x.org/b\ntag: 2"), "docker.io/o/a:1 x.org/b:2?"},
		"TOML":               {file("[plugin]\nsandbox_image = \"o/a:1\""), "docker.io/o/a:1"},
		"lists in a text":    {file("[plugin]\nimages = [\n  \"o/a:1\",\n  \"o/b:1\"]\nIMAGES=\"o/c:1 o/d:1\"\nadmin:changeme\nimage=o/e:1,admin:changeme"), "docker.io/o/a:1 docker.io/o/b:1 docker.io/o/c:1 docker.io/o/d:1 docker.io/o/e:1"},
		"Secret":             {secret("config", "user: admin:changeme\nsidecarImage: o/a:1\nother: x.org/b:v1\nlogin: my.pass/word:abc"), "docker.io/o/a:1 x.org/b:v1?"},
		"key":                {custom + "weights: {'x.org/a:1': 2}", "x.org/a:1?"},
		"default of a CRD":   {"kind: CustomResourceDefinition\nspec: {properties: {image: {default: 'o/a:1', description: 'quay.io/b:1', example: 'quay.io/c:1'}}}", "docker.io/o/a:1"},
		"split fields":       {custom + "image: {registry: x.org, repository: o/a, tag: 1.30, digest: ''}\n  b: {repository: x.org/o, image: b, version: '" + sum + "'}", "x.org/o/a:1.30 x.org/o/b@" + sum},
		"split variables":    {variables("A_IMAGE_REPO", "o/a", "B_IMAGE", "x.org/b", "A_IMAGE_TAG", "1", "B_VERSION", "2"), "docker.io/o/a:1 x.org/b:2"},
		"split flags":        {container("args: [--image-registry=x.org, --a-image, a, --b-image=b, --image-tag, '1']"), "x.org/a:1 x.org/b:1"},
		"split Secret":       {secret("imageRepo", "x.org/a") + "  imageTag: MQ==", "x.org/a:1"},
		"registry beside":    {custom + "a: {registry: x.org, image: 'o/a:1'}", "x.org/o/a:1"},
		"inherited":          {file(`{"global": {"hub": "x.org/o", "tag": "1", "proxy": {"image": "a"}}}`), "x.org/o/a:1"},
		"base":               {file("base: x.org/o\nparts:\n  a: {image: a, tag: v1, match: [{image: b}]}"), "x.org/o/a:v1 x.org/o/b:v1"},
		"no base":            {file("base: v1.2\nprefix: /a/b\na: {image: a, tag: v1}"), "docker.io/library/a:v1"},
		"repository's URL":   {variables("DB_IMAGE", "a", "DB_REPO_URL", "x.org/o", "B_IMAGE", "b", "B_REPO_URL", "https://x.org", "B_TAG", "1"), "docker.io/library/b:1 x.org/o/a!"},
		"shared by a prefix": {variables("APP_IMAGE_REGISTRY", "x.org", "APP_IMAGE_TAG", "1", "APP_AGENT_IMAGE", "o/a", "SCHEMA_REGISTRY", "s.org", "B_IMAGE", "b:1"), "docker.io/library/b:1 x.org/o/a:1"},
		"default registry":   {container("args: [--default-registry=x.org, --agent-image=o/a:1]"), "docker.io/o/a:1 x.org/o/a:1?"},
		"outer registry":     {custom + "imageRegistry: x.org\n  db: {image: 'o/a:1'}\n  containers: [{image: 'b:1'}]", "docker.io/library/b:1(certain) docker.io/o/a:1 x.org/o/a:1?"},
		"expanded":           {container("env: [{name: R, value: x.org}, {name: V, value: '1'}, {name: A_IMAGE, value: '$(R)/a:$(V)'}], args: ['--b=$(R)/b:2', '$$(R)/c:1', '$(S)/d:1']"), "x.org/a:1 x.org/b:2?"},
		"expanded password":  {container("env: [{name: PASSWORD, value: abc}], args: ['x.org/user:$(PASSWORD)']"), ""},
		"short tags":         {file("images: {a: 'redis:7', b: 'nginx:alpine', c: 'web:80'}") + "---\n" + variables("RELATED_IMAGE_TOKEN", "o/t:x"), "docker.io/library/nginx:alpine docker.io/library/redis:7 docker.io/o/t:x"},
		"no tag":             {variables("BASE_IMAGE", "x.org/a", "HELPER_IMAGE", "b", "PULL_IMAGE", "true"), "docker.io/library/b! x.org/a!"},
		"in-cluster":         {variables("IMAGE", "registry.ns.svc:5000/a:1"), "registry.ns.svc:5000/a:1!"},
		"addresses":          {variables("A", "cache:6379", "B", "10.0.0.1:80", "C", "api.ns.svc/v1:get", "D", "web:80/a:b", "E", "10.0.0.0/8:80", "F", "0.0.0.0:1/a:b", "IMAGE_CACHE", "cache:6379"), ""},
		"URLs":               {variables("A", "https://x.org/a:1", "B", "oci://x.org/a:1", "C", "postgres://u:p@x.org/a:1", "D", "u:p@x.org/a:1", "E", "git@x.org:a/b:1"), ""},
		"credentials":        {variables("A", "admin:changeme", "DB_PASSWORD", "quay.io/a:1", "IMAGE_PULL_SECRET", "a/b:c", "IMAGE_AUTH", "a/b:c") + "---\n" + secret("token", "x.org/a:v1"), ""},
		"names of others":    {variables("A", "github.com/a/b/c.go:12", "B", "x.org/gpu:NoSchedule", "C", "kubernetes.io/os:linux", "D", "job:rate5m", "E", "a/b:c"), ""},
		"a source's version": {custom + "git: {repository: o/a, tag: v1}\n  description: like quay.io/a:1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			found, err := images.Scan([]byte(tt.manifest))
			var got []string
			for _, f := range found {
				mark := map[images.Confidence]string{images.Possible: "?", images.Certain: "(certain)"}[f.Confidence]
				if f.Blocker != "" {
					mark += "!"
				}
				got = append(got, f.Ref+mark)
			}
			if err != nil || strings.Join(got, " ") != tt.want {
				t.Errorf("Scan() = %v, %v; want %s", got, err, tt.want)
			}
		})
	}
}

func TestScanSaysWhereWithoutShowingContent(t *testing.T) {
	manifests := secret("config", "hunter2=x.org/a:v1") + "---\n" +
		container("args: [--peer, x.org/a:v1], image: x.org/a:v1, env: [{name: OTHER, value: x.org/b:1}]")
	want := []images.Finding{
		{Ref: "x.org/a:v1", Confidence: images.Certain, Where: []string{"Pod p: container c", "Secret s: field config", "Pod p: argument --peer"}},
		{Ref: "x.org/b:1", Confidence: images.Likely, Where: []string{"Pod p: variable OTHER"}, Plain: true},
	}
	if got, err := images.Scan([]byte(manifests)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Scan() = %+v, %v; want %+v", got, err, want)
	}
}

func TestAmong(t *testing.T) {
	refs := []string{"docker.io/o/a:1", "docker.io/library/redis:7", "x.org/b:2", "x.org/c:1"}
	got, err := images.Among([]byte(variables("HELPER", "o/a:1", "REDIS_HOST", "redis:7", "BASE_IMAGE", "x.org/b")), refs)
	if want := []string{"docker.io/o/a:1", "x.org/b:2"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("Among() = %v, %v; want %v", got, err, want)
	}
}
