package authoring

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	head     = "version: 1.0.0\nversionMap: versions.yaml\n"
	nextHead = "version: %s\nversionMap: versions.yaml\nnotes: notes-%[1]s.md\n"
	oneEntry = "apiVersion: update.shturval.dev/v1\nkind: VersionMap\nchannel: stable\nrevision: 9\nreleases:\n  - {version: 1.0.0, kubernetes: 1.33.4}\n"
	hosts    = "kubernetes: {version: 1.33.4}\nhost:\n"
	runc     = "  components: [{name: runc, version: 1.3.0, programs: {linux/amd64: ./runc}}]\n"
)

func writeNext(t *testing.T, o NextOptions) (*Draft, error) {
	t.Helper()
	o.Dir = "."
	d, err := Next(t.Context(), o)
	if err != nil {
		return nil, err
	}
	return d, d.Write()
}

func web(to string) NextOptions { return NextOptions{Services: map[string]string{"web": to}} }

func withWeb(chart string) string {
	return "services:\n  - name: web\n    namespace: web\n    chart: " + chart + "\n"
}

func publisher(release, versions string) map[string]string {
	files := map[string]string{"release.yaml": release, "versions.yaml": cmp.Or(versions, oneEntry)}
	for folder, version := range map[string]string{"web": "1.0.0", "web-1.0.0": "1.0.0", "web-1.0.1": "1.0.1", "new": "3.0.0"} {
		files[folder+"/Chart.yaml"] = "{apiVersion: v2, name: web, version: " + version + "}"
	}
	return files
}

func TestNextEdits(t *testing.T) {
	patch := NextOptions{Kubernetes: "1.33.5"}
	const unknown = "\n# Hosts\nfuture:\n  script: |\n    a\n\n    b\n\n  empty:\n\n# The end\n"
	for _, tt := range []struct {
		name, before, after, version, warning string
		o                                     NextOptions
	}{
		{name: "a repository", o: web("v1.1.0"), version: "1.0.1", before: withWeb("https://example.com:8443/1.0.0/web:1.0.0 # ours"), after: withWeb("https://example.com:8443/1.0.0/web:1.1.0 # ours")},
		{name: "a query", o: web("2.0.0"), version: "1.1.0", before: withWeb("https://example.com/web:1.0.0?token=a"), after: withWeb("https://example.com/web:2.0.0?token=a")},
		{name: "an archive with a query", o: web("1.0.1"), version: "1.0.1", before: withWeb("https://example.com/web-1.0.0.tgz?raw=true"), after: withWeb("https://example.com/web-1.0.1.tgz?raw=true")},
		{name: "a leading v and a digest", o: web("2.0.0"), version: "1.1.0", before: withWeb("oci://example.com/web:v1.0.0@sha256:ab"), after: withWeb("oci://example.com/web:v2.0.0")},
		{name: "an archive's URL", o: web("1.0.1"), version: "1.0.1", before: withWeb("https://example.com/v1.0.0/web-1.0.0.tgz"), after: withWeb("https://example.com/v1.0.1/web-1.0.1.tgz")},
		{name: "a folder beside it", o: web("1.0.1"), version: "1.0.1", before: withWeb("./web-1.0.0"), after: withWeb("./web-1.0.1")},
		{name: "another source", o: web("new"), version: "1.1.0", before: withWeb("./web"), after: withWeb("./new")},
		{
			name: "another chart replaces the former", o: web("oci://example.com/shop:0.1.0"), version: "1.1.0", warning: `web gets "replaces: web"`,
			before: withWeb("./web"), after: withWeb("oci://example.com/shop:0.1.0") + "    replaces: [web]\n",
		},
		{
			name: "and what that replaced", o: web("new"), version: "1.1.0", warning: `web gets "replaces: shop-front"`,
			before: withWeb("https://example.com/shop-front-1.0.0.tgz") + "    replaces: shop\n", after: withWeb("./new") + "    replaces: [shop, shop-front]\n",
		},
		{
			name: "a removal names its chart", o: NextOptions{Remove: []string{"front"}}, version: "1.1.0",
			before: "remove: [{name: a, namespace: b}]\n" + withWeb("./web") + "  - {name: front, namespace: shop, chart: 'oci://example.com/nginx:1.0.0'}\nimages:\n  - {ref: a, for: front}\n  - {ref: b}\n",
			after:  withWeb("./web") + "images:\n  - {ref: b}\nremove:\n  - name: front\n    namespace: shop\n    chart: nginx\n",
		},
		{name: "removals go", o: NextOptions{AllowEmpty: true, Version: "2.0.0"}, version: "2.0.0", before: "# Old\nremove: [{name: a, namespace: b}]\n"},
		{
			name: "a script and a reboot go", o: NextOptions{AllowEmpty: true}, version: "1.0.1", warning: "host loses {script: host.sh, reboot: true}, which was for release 1.0.0",
			before: hosts + "  script: host.sh\n" + runc + "  reboot: true\n", after: hosts + runc,
		},
		{
			name: "host goes with its last field", o: NextOptions{AllowEmpty: true}, version: "1.0.1", warning: "host loses {reboot: true}",
			before: hosts + "  reboot: true\n", after: "kubernetes: {version: 1.33.4}\n",
		},
		{name: "components stay", o: NextOptions{AllowEmpty: true}, version: "1.0.1", before: hosts + runc, after: hosts + runc},
		{name: "unknown fields stay", o: NextOptions{AllowEmpty: true}, version: "1.0.1", before: unknown, after: unknown, warning: `unknown field "future"`},
		{
			name: "an anchor is not shared", o: web("1.0.1"), version: "1.0.1",
			before: "services:\n  - &a {name: web, namespace: a, chart: ./web-1.0.0}\n  - {<<: *a, name: b}\n",
			after:  "services:\n  - &a {name: web, namespace: a, chart: ./web-1.0.1}\n  - {<<: {name: web, namespace: a, chart: ./web-1.0.0}, name: b}\n",
		},
		{
			name: "a merged chart", o: web("1.0.1"), version: "1.0.1",
			before: "nodeConfig: &a {name: b, namespace: a, chart: ./web-1.0.0}\nservices:\n  - {<<: *a, name: web}\n",
			after:  "nodeConfig: &a {name: b, namespace: a, chart: ./web-1.0.0}\nservices:\n  - {<<: *a, name: web, chart: ./web-1.0.1}\n",
		},
		{
			name: "images of the former chart", o: web("new"), version: "1.1.0", warning: "library/c:latest was for the former version of web",
			before: withWeb("./web") + "images:\n  - {ref: a, for: web}\n  - {ref: b, for: kubernetes}\n  - {ref: c, for: web, as: d}\n",
			after:  withWeb("./new") + "images:\n  - {ref: b, for: kubernetes}\n  - {ref: c, for: web, as: d}\n",
		},
		{
			name: "programs", o: patch, version: "1.0.1", warning: "still has ./arm for linux/arm64",
			before: "kubernetes:\n  version: v1.33.4\n  programs:\n    linux/amd64: https://example.com/v1.33.4/11.33.4\n    linux/arm64: ./arm\n",
			after:  "kubernetes:\n  version: 1.33.5\n  programs:\n    linux/amd64: https://example.com/v1.33.5/11.33.4\n    linux/arm64: ./arm\n",
		},
		{
			name: "own binaries", o: NextOptions{Kubernetes: "1.34.0", Programs: map[string]string{"linux/amd64": "new"}}, version: "1.1.0",
			before: "kubernetes:\n  version: 1.33.4\n  platforms: [linux/amd64]\n",
			after:  "kubernetes:\n  version: 1.34.0\n  programs:\n    linux/amd64: ./new\n",
		},
		{
			name: "kubeadm's images", o: patch, version: "1.0.1", warning: "still lists etcd:3.",
			before: "kubernetes:\n  version: 1.33.4\n  images:\n    - ref: k.io/kube-proxy:v1.33.4\n      from: oci:k:proxy-v1.33.4\n    - ref: k.io/etcd:3\n",
			after:  "kubernetes:\n  version: 1.33.5\n  images:\n    - ref: k.io/kube-proxy:v1.33.5\n      from: oci:k:proxy-v1.33.5\n    - ref: k.io/etcd:3\n",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			enter(t, publisher(head+tt.before, ""))
			d, err := writeNext(t, tt.o)
			ok(t, err)
			equal(t, folder(t)["release.yaml"], fmt.Sprintf(nextHead, tt.version)+tt.after)
			if contains(t, strings.Join(d.Warnings, "\n"), tt.warning); tt.warning == "" {
				equal(t, strings.Join(d.Warnings, "\n"), "")
			}
		})
	}
}

func TestNextAfterAWithdrawnRelease(t *testing.T) {
	const once = "remove: [{name: a, namespace: b}]\n" + hosts + "  script: host.sh\n"
	enter(t, publisher(head+once, strings.Replace(oneEntry, "}", `, from: "0.9", withdrawn: bad}`, 1)))
	d, err := writeNext(t, NextOptions{AllowEmpty: true})
	ok(t, err)
	contains(t, folder(t)["release.yaml"], once)
	contains(t, strings.Join(d.Warnings, "\n"), "host keeps {script: host.sh}, as release 1.0.0 is withdrawn")
	contains(t, folder(t)["versions.yaml"], "revision: 10\n", `  - {version: 1.0.1, kubernetes: 1.33.4, from: "0.9 || 1.0.0"}`)
}

func TestNextFinishesARunThatWasKilled(t *testing.T) {
	var want map[string]string
	for written := 4; written >= 0; written-- {
		enter(t, publisher(head+withWeb("./web-1.0.0"), ""))
		d, err := Next(t.Context(), web("1.0.1"))
		ok(t, err)
		d.writes = d.writes[:written]
		if ok(t, d.Write()); want == nil {
			want = folder(t)
			continue
		}
		_, err = writeNext(t, web("1.0.1"))
		if ok(t, err); !maps.Equal(folder(t), want) {
			t.Errorf("after %d files, the second run leaves %v, want %v", written, folder(t), want)
		}
	}
}

func TestNextTakesFilesAsSaved(t *testing.T) {
	const body = "\n# Ours\n# too\nservices:\n  - name: web # the shop\n    namespace: web\n\n    chart: ./web-1.0.%d\n"
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	before, want := head+fmt.Sprintf(body, 0), fmt.Sprintf(nextHead, "1.0.1")+fmt.Sprintf(body, 1)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(before)
	ok(t, err)
	for saved, want := range map[string]string{"\uFEFF" + crlf(before): crlf(want), wide: want, "---\n---\n" + before + "---\n": want} {
		enter(t, publisher(saved, ""))
		_, err := writeNext(t, web("1.0.1"))
		ok(t, err)
		equal(t, folder(t)["release.yaml"], want)
	}
}

func TestNextRefusals(t *testing.T) {
	release := head + "updater: {chart: ./web}\nkubernetes: {version: 1.33.4}\n" + withWeb("./web")
	for _, tt := range []struct {
		want, file, text string
		o                NextOptions
	}{
		{want: "1.33.3 would be a downgrade", o: NextOptions{Kubernetes: "1.33.3"}},
		{want: "write a release with 1.34 first", o: NextOptions{Kubernetes: "1.35.0"}},
		{want: "nothing would change", o: NextOptions{Kubernetes: "1.33.4", Services: web("v1.0.0").Services}},
		{want: "no such service; it has web", o: NextOptions{Services: map[string]string{"wbe": "2.0.0"}}},
		{want: "give --service web=SOURCE", o: web("2.0.0")},
		{want: "write all three numbers", o: web("2.0")},
		{want: "names no version", o: web("oci://example.com/web")},
		{want: "0.9.0 would be a downgrade", o: web("oci://example.com/web:0.9.0")},
		{want: "use a newer stm", o: NextOptions{UpdaterImage: "example.com/u:1", UpdaterVersion: "0.9.0"}},
		{want: "is not above 1.0.0", o: NextOptions{AllowEmpty: true, Version: "1.0.0"}},
		{want: "already lists release 1.1.0", o: web("new"), file: "versions.yaml", text: oneEntry + "  - {version: 1.1.0, kubernetes: 1.33.4}\n"},
		{want: "line 6: the chart of service web is still TODO", o: web("new"), file: "release.yaml", text: head + withWeb("TODO")},
		{want: "notes-1.1.0.md already exists", o: web("new"), file: "notes-1.1.0.md", text: "mine"},
		{want: "release-1.0.0.yaml already exists", o: web("new"), file: "release-1.0.0.yaml", text: "other"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			files := publisher(release, "")
			if tt.file != "" {
				files[tt.file] = tt.text
			}
			enter(t, files)
			_, err := writeNext(t, tt.o)
			refused(t, err, tt.want)
			equal(t, fmt.Sprint(folder(t)), fmt.Sprint(files))
		})
	}
}

func TestWriteTakesAReplacementBack(t *testing.T) {
	files := map[string]string{"a": "old"}
	enter(t, files)
	d := Draft{dir: "."}
	d.replace("a", []byte("old"), []byte("new"))
	d.replace("gone", []byte("old"), []byte("new"))
	refused(t, d.Write(), "nothing was written")
	equal(t, fmt.Sprint(folder(t)), fmt.Sprint(files))
}

func TestNextRefusesARemovalThatBreaksTheRelease(t *testing.T) {
	for want, o := range map[string]NextOptions{
		"service shop depends on it": {Remove: []string{"web"}},
		"has no such service":        {Remove: []string{"wep"}},
		"choose one of the two":      {Remove: []string{"web", "shop"}, Services: map[string]string{"web": "new"}},
	} {
		enter(t, publisher(head+withWeb("./web")+"  - {name: shop, namespace: web, chart: ./web, dependsOn: [web]}\n", ""))
		_, err := writeNext(t, o)
		contains(t, fmt.Sprint(err), want)
	}
}
