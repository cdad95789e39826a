package authoring

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
)

const digest64 = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

// operatorFiles has a chart that goes from 1.2.0 to 1.3.0, while its binary goes from 0.8.0 to 0.9.0, and a 1.2.1 with the old binary.
func operatorFiles(release string) map[string]string {
	files := map[string]string{"release.yaml": head + release, "versions.yaml": oneEntry, "list-1.3.0.txt": "", "other.txt": ""}
	for version, app := range map[string]string{"1.2.0": "v0.8.0", "1.2.1": "v0.8.0", "1.3.0": "v0.9.0"} {
		files["op-"+version+"/Chart.yaml"] = fmt.Sprintf("{apiVersion: v2, name: op, version: %s, appVersion: %s}", version, app)
		files["op-"+version+"/templates/pod.yaml"] = `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{image: "a.io/op/op:{{ .Chart.AppVersion }}",
  args: ["--engine-image=a.io/op/engine:{{ .Chart.AppVersion }}", "--tool-image=a.io/tool:3"]}]}}`
	}
	return files
}

func withOperator(chart, fields, top string) string {
	return "services:\n  - name: op\n    namespace: op\n    chart: " + chart + "\n" + fields + top
}

func listed(entries string) string { return "    images: [" + entries + "]\n" }

func raiseOperator(t *testing.T, o NextOptions) (*Draft, error) {
	t.Helper()
	if o.Services == nil {
		o.Services = map[string]string{"op": "1.3.0"}
	}
	return writeNext(t, o)
}

// unquoted hides the quotes that the YAML library puts around a reference in brackets.
func unquoted(text string) string { return strings.ReplaceAll(text, "'", "") }

func TestNextSettlesAServicesImages(t *testing.T) {
	type answers = map[string]string
	for _, tt := range []struct {
		name, before, after, said string
		answers                   answers
	}{
		{name: "the chart's version", before: "a.io/n:v1.2.0, a.io/m:1.2.0", after: "a.io/n:v1.3.0, a.io/m:1.3.0", said: "a.io/n:v1.2.0 becomes a.io/n:v1.3.0, as its tag holds the version of op"},
		{name: "the appVersion within a tag", before: "a.io:5000/0.8.0/k:0.8.0-kafka-4.3.1", after: "a.io:5000/0.8.0/k:0.9.0-kafka-4.3.1"},
		{name: "a digest", before: "a.io/n:1.2.0" + digest64, after: "a.io/n:1.3.0", said: "A build finds the new digest"},
		{name: "from a repository", before: "{ref: a.io/n:1.2.0, from: b.io/n, as: x/n}", after: "{ref: a.io/n:1.3.0, from: b.io/n, as: x/n}"},
		{name: "from a tag", before: "{ref: a.io/n:1.2.0, from: oci:dir:1.2.0}", after: "{ref: a.io/n:1.3.0, from: oci:dir:1.3.0}"},
		{name: "from a file", before: "{ref: a.io/n:1.2.0, from: docker-archive:n-1.2.0.tar}", after: "{ref: a.io/n:1.3.0, from: docker-archive:n-1.3.0.tar}"},
		{name: "from a tag in a folder", before: "{ref: a.io/n:1.2.0, from: oci:v1.2.0:1.2.0}", after: "{ref: a.io/n:1.3.0, from: oci:v1.3.0:1.3.0}"},
		{name: "the successor is there", before: "a.io/n:1.2.0, {ref: a.io/n:1.3.0, next: keep}", after: "{ref: a.io/n:1.3.0, next: keep}"},
		{name: "the new chart shows it", before: "a.io/tool:3", after: "a.io/tool:3", said: "stays, as the new chart of op shows it"},
		{name: "for the service", before: "{ref: a.io/db:17, for: op}", said: "former version of op goes: a.io/db:17."},
		{name: "keep", before: "db:17", after: "db:17", answers: answers{"db:17": "keep"}, said: "docker.io/library/db:17 stays, as you chose"},
		{name: "drop", before: "a.io/db:17", answers: answers{"a.io/db:17": "drop"}, said: "a.io/db:17 goes, as you chose"},
		{name: "replace", before: "{ref: a.io/db:17, from: b.io/db, as: x}", after: "{ref: c.io/sql:18}", answers: answers{"a.io/db:17": "c.io/sql:18"}},
		{name: "both", before: "a.io/db:17", after: "a.io/db:17, a.io/db:18", answers: answers{"a.io/db:17": "keep, :18"}, said: "becomes a.io/db:17 and a.io/db:18"},
		{name: "a coincidence", before: "a.io/db:1.2.0", after: "a.io/db:1.2.0", answers: answers{"*/db:*": "keep"}},
		{name: "all that is in doubt", before: "a.io/n:1.2.0, a.io/db:17, b.io/x:1", after: "a.io/n:1.3.0, a.io/db:17, b.io/x:2", answers: answers{"*": "keep", "b.io/*": ":2"}},
		{
			name: "answers in the file", before: "{ref: a.io/db:1.2.0, next: keep}, {ref: a.io/b:1, next: drop}, {ref: a.io/c:1, next: a.io/c:2}",
			after: "{ref: a.io/db:1.2.0, next: keep}, {ref: a.io/c:2}", said: "a.io/db:1.2.0 stays",
		},
		{name: "a flag overrules the file", before: "{ref: a.io/db:17, next: keep}", after: "{ref: a.io/db:18}", answers: answers{"a.io/db:17": ":18"}},
		{name: "old content gets no new name", before: "{ref: a.io/db:17, from: docker-archive:db.tar}", after: "{ref: a.io/db:18, from: TODO}", answers: answers{"a.io/db:17": ":18"}, said: "a.io/db:18 is still TODO"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			enter(t, operatorFiles(withOperator("./op-1.2.0", listed(tt.before), "")))
			d, err := raiseOperator(t, NextOptions{Images: tt.answers})
			ok(t, err)
			equal(t, unquoted(folder(t)["release.yaml"]), fmt.Sprintf(nextHead, "1.0.1")+withOperator("./op-1.3.0", listed(tt.after), ""))
			contains(t, fmt.Sprint(d.ImageChanges, d.Gaps), tt.said)
			if len(d.ImageChanges) == 0 {
				t.Error("nothing was said")
			}
		})
	}
}

func TestNextStopsOnWhatItCannotRaise(t *testing.T) {
	for fields, want := range map[string]string{
		listed("a.io/n:1.2.0, a.io/db:17"):                             "--image a.io/db:17=keep",
		listed("a.io/a:11.2.0, a.io/b:1.2.0.1"):                        "--image a.io/a:11.2.0=keep --image a.io/b:1.2.0.1=keep",
		listed("a.io/1.2.0/n:3"):                                       "--image a.io/1.2.0/n:3=keep",
		listed("a.io/k:1.2.0-kafka-1.2.0"):                             "--image a.io/k:1.2.0-kafka-1.2.0=keep",
		listed("a.io/n" + digest64):                                    "--image a.io/n" + digest64 + "=keep",
		listed("{ref: a.io/n:1.2.0, from: oci:dir}"):                   "--image a.io/n:1.2.0=keep",
		listed("{ref: a.io/n:1.2.0, from: b/n:1.2.0" + digest64 + "}"): "--image a.io/n:1.2.0=keep",
		listed("a.io/db:17") + "    imageList: other.txt\n":            "--image a.io/db:17=keep --image-list op=keep",
		"    imageList: https://a.io/list.txt?token=hunter2\n":         "--image-list op=keep",
	} {
		t.Run(want, func(t *testing.T) {
			files := operatorFiles(withOperator("./op-1.2.0", fields, ""))
			enter(t, files)
			_, err := raiseOperator(t, NextOptions{})
			unsettled, is := errors.AsType[*UnsettledError](err)
			if !is || strings.Contains(err.Error(), "hunter2") {
				t.Fatalf("got %v", err)
			}
			equal(t, strings.Join(unsettled.Flags, " "), want)
			equal(t, fmt.Sprint(folder(t)), fmt.Sprint(files))
		})
	}
}

func TestNextRefusesAWrongAnswer(t *testing.T) {
	for want, o := range map[string]NextOptions{
		`"kep" is no answer`:           {Images: map[string]string{"a.io/db:17": "kep"}},
		`"drop,:18" is no answer`:      {Images: map[string]string{"*": "drop,:18"}},
		"list a.io/db:latest":          {Images: map[string]string{"a.io/db": "keep"}},
		"is not an image reference":    {Images: map[string]string{"A B": "keep"}},
		"no such service":              {ImageLists: map[string]string{"po": "keep"}},
		"--image-list op: missing.txt": {ImageLists: map[string]string{"op": "missing.txt"}},
		"without a login":              {ImageLists: map[string]string{"op": "https://me:pw@a.io/list"}},
	} {
		enter(t, operatorFiles(withOperator("./op-1.2.0", listed("a.io/db:17"), "")))
		_, err := raiseOperator(t, o)
		refused(t, err, want)
	}
}

func TestNextSettlesAnImageList(t *testing.T) {
	for _, tt := range []struct{ before, answer, after, warning string }{
		{before: "list-1.2.0.txt", after: "list-1.3.0.txt"},
		{before: "v0.8.0/list.txt", after: "v0.9.0/list.txt", warning: "Put the image list of op 0.9.0 at v0.9.0/list.txt."},
		{before: "https://a.io/v0.8.0/images-0.8.0.txt?raw=1", after: "https://a.io/v0.9.0/images-0.9.0.txt?raw=1"},
		{before: "list-1.2.0.txt", answer: "keep", after: "list-1.2.0.txt"},
		{before: "list.txt", answer: "other.txt", after: "./other.txt"},
		{before: "list.txt", answer: "drop"},
	} {
		field := func(list string) string { return strings.TrimSuffix("    imageList: "+list+"\n", "    imageList: \n") }
		enter(t, operatorFiles(withOperator("./op-1.2.0", field(tt.before), "")))
		o := NextOptions{}
		if tt.answer != "" {
			o.ImageLists = map[string]string{"op": tt.answer}
		}
		d, err := raiseOperator(t, o)
		ok(t, err)
		equal(t, folder(t)["release.yaml"], fmt.Sprintf(nextHead, "1.0.1")+withOperator("./op-1.3.0", field(tt.after), ""))
		contains(t, fmt.Sprint(d.ImageChanges), "The imageList of op")
		equal(t, strings.Join(d.Warnings, "\n"), tt.warning)
	}
}

func TestNextWithTopLevelImages(t *testing.T) {
	for _, tt := range []struct{ name, before, after, own, warning string }{
		{name: "unrelated", before: "b.io/backup:7"},
		{name: "the updater's", before: updaterImage + ":1.2.0"},
		{name: "in both charts", before: "a.io/tool:3"},
		{name: "only in the former chart", before: "a.io/op/engine:v0.8.0", warning: "a.io/op/engine:v0.8.0 stays, and the former version of op used it"},
		{name: "marked", before: "{ref: a.io/op/engine:v0.8.0, next: keep}"},
		{name: "a coincidence", before: "b.io/backup:1.2.0", warning: "b.io/backup:1.2.0 stays, and its tag holds the former version of op"},
		{name: "the operator's publisher", before: "a.io/op/node:1.2.0", own: "a.io/op/node:1.3.0", warning: "may have started it"},
		{name: "its database", before: "a.io/op/db:17", warning: "a.io/op/db:17 stays"},
		{name: "a set", before: "b.io/net/a:v1.2.0, b.io/net/b:v1.2.0", own: "b.io/net/a:v1.3.0\n      - b.io/net/b:v1.3.0", warning: "b.io/net/b:v1.2.0 stays"},
		{
			name: "kept elsewhere", before: "{ref: a.io/op/op:v0.8.0, from: b.io/op}", warning: "a.io/op/op:v0.8.0 stays",
			after: "{ref: a.io/op/op:v0.8.0, from: b.io/op}, {ref: a.io/op/op:v0.9.0, from: b.io/op}",
		},
		{name: "for the chart", before: "{ref: a.io/op/op:v0.8.0, for: op}, b.io/x:1", after: "b.io/x:1"},
		{name: "for the chart, and still running", before: "{ref: a.io/op/engine:v0.8.0, for: op, next: keep}"},
		{name: "for the chart, and kept elsewhere", before: "{ref: a.io/op/op:v0.8.0, as: x, for: op}", after: "{ref: a.io/op/op:v0.9.0, as: x, for: op}"},
		{name: "for an operand", before: "{ref: b.io/node:1.2.0, for: op}", after: "{ref: b.io/node:1.3.0, for: op}"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			enter(t, operatorFiles(withOperator("./op-1.2.0", "", "images: ["+tt.before+"]\n")))
			d, err := raiseOperator(t, NextOptions{})
			ok(t, err)
			if tt.own != "" {
				tt.own = "    images:\n      - " + tt.own + "\n"
			}
			equal(t, unquoted(folder(t)["release.yaml"]), fmt.Sprintf(nextHead, "1.0.1")+withOperator("./op-1.3.0", tt.own, "images: ["+cmp.Or(tt.after, tt.before)+"]\n"))
			if contains(t, strings.Join(d.Warnings, "\n"), tt.warning); tt.warning == "" {
				equal(t, strings.Join(d.Warnings, "\n"), "")
			}
		})
	}
}

func TestNextKeepsImagesWhoseBinaryStays(t *testing.T) {
	const fields = "    images:\n      - a.io/n:v0.8.0 # ours\n    imageList: list-0.8.0.txt\n"
	enter(t, operatorFiles(withOperator("./op-1.2.0", fields, "")))
	d, err := raiseOperator(t, NextOptions{Services: map[string]string{"op": "1.2.1"}})
	ok(t, err)
	contains(t, folder(t)["release.yaml"], fields)
	contains(t, fmt.Sprint(d.ImageChanges), "a.io/n:v0.8.0 stays, as op keeps its appVersion")
}

func TestNextLeavesTheImagesOfOtherServices(t *testing.T) {
	enter(t, operatorFiles(withOperator("./op-1.2.0", "    images: &both [a.io/n:1.2.0]\n", "  - {name: b, namespace: b, chart: ./op-1.2.0, images: *both}\n")))
	_, err := raiseOperator(t, NextOptions{})
	ok(t, err)
	contains(t, unquoted(folder(t)["release.yaml"]), "images: &both [a.io/n:1.3.0]\n", "images: [a.io/n:1.2.0]}")
}

func TestAnAnswerAloneMakesARelease(t *testing.T) {
	enter(t, operatorFiles(withOperator("./op-1.2.0", listed("a.io/db:17"), "")))
	_, err := writeNext(t, NextOptions{Images: map[string]string{"a.io/db:17": ":18"}})
	ok(t, err)
	contains(t, folder(t)["release.yaml"], "a.io/db:18")
}

func TestNextFindsAnAppVersionInHelmsCache(t *testing.T) {
	const entry = "{apiVersion: v2, name: op, version: %s, appVersion: %s, urls: [op.tgz]}"
	files := operatorFiles(withOperator("https://a.example.com/op:1.2.0", listed("a.io/n:v0.8.0"), ""))
	maps.Copy(files, map[string]string{
		"repositories.yaml": `repositories: [{name: a, url: "https://a.example.com/"}]`,
		"a-index.yaml":      fmt.Sprintf("{apiVersion: v1, entries: {op: ["+entry+", "+entry+"]}}", "1.2.0", "0.8.0", "1.3.0", "0.9.0"),
	})
	enter(t, files)
	_, err := raiseOperator(t, NextOptions{})
	refused(t, err, "the appVersion is not known on this machine")
	repositories, err := ReadRepositories("repositories.yaml", ".")
	ok(t, err)
	_, err = raiseOperator(t, NextOptions{Repositories: repositories, Services: map[string]string{"op": "1.4.0"}})
	refused(t, err, "its tag holds 0.8.0, and what follows that is not known")
	_, err = raiseOperator(t, NextOptions{Repositories: repositories})
	ok(t, err)
	contains(t, folder(t)["release.yaml"], "a.io/n:v0.9.0")
}
