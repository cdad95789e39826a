package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestFilesAsPeopleSaveThemBuildTheSameBundle(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	p.edit("release.yaml", "chart: ./web}", "chart: ./web, values: {a: {cpu: 1}, b: {cpu: 1, text: \"x\\ny\\n\"}}}\n  - {name: two, namespace: web, chart: ./web}")
	want := p.build()
	saved := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	p.write("release.yaml", saved(`version: v2.15.0
versionMap: versions.yaml
services:
  - <<: &web {name: web, namespace: web, chart: ./web}
    values:
      a: &small {cpu: 1}
      b:
        <<: *small
        text: |
          x
          y
  - {<<: *web, name: two}
`+"images:\n"+strings.SplitAfter(releaseYAML, "images:\n")[1]))
	header, _, _ := strings.Cut(versionsYAML, "  - ")
	p.write("versions.yaml", saved(header+`  - &new {version: v2.15.0, kubernetes: v1.34.3, from: &old 2.14.0}
  - {<<: *new, version: *old, kubernetes: 1.33.4, from: null}
`))
	if got := p.build(); !bytes.Equal(must(os.ReadFile(got))(t), must(os.ReadFile(want))(t)) {
		t.Errorf("the bundles differ:\n%+v\n%+v", contents(t, got), contents(t, want))
	}
}

// archived is an entry of a tar file: text, or a link to it.
type archived struct {
	name, text string
	link       bool
}

func archiveOf(t *testing.T, entries ...archived) string {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range entries {
		if entry.link {
			ok(t, archive.WriteHeader(&tar.Header{Name: entry.name, Typeflag: tar.TypeSymlink, Linkname: entry.text}))
			continue
		}
		ok(t, archive.WriteHeader(&tar.Header{Name: entry.name, Mode: 0o644, Size: int64(len(entry.text))}))
		must(archive.Write([]byte(entry.text)))(t)
	}
	ok(t, archive.Close())
	return out.String()
}

func packagedChart(t *testing.T, entries ...archived) string {
	var out bytes.Buffer
	zipper := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))(t)
	metadata := archived{name: "web/Chart.yaml", text: "apiVersion: v2\nname: web\nversion: 1.0.0\n"}
	must(zipper.Write([]byte(archiveOf(t, append(entries, metadata)...))))(t)
	ok(t, zipper.Close())
	return out.String()
}

// swellingYAML is 100 KiB that stands for 200 MiB.
var swellingYAML = "a: &a " + strings.Repeat("x", 100<<10) + "\nb: [" + strings.Repeat("*a,", 2000) + "]\n"

func TestBuildRefusesPackagedCharts(t *testing.T) {
	t.Parallel()
	var bombs []archived
	bomb, nested := packagedChart(t, archived{name: "web/zeros", text: strings.Repeat("\x00", 10<<20)}), packagedChart(t)
	for i := range 11 {
		bombs = append(bombs, archived{name: fmt.Sprintf("web/charts/%d.tgz", i), text: bomb})
		nested = packagedChart(t, archived{name: "web/charts/web.tgz", text: nested})
	}
	p := newPublisher(t)
	p.edit("release.yaml", "./web", "web.tgz")
	for _, tt := range []struct{ archive, want string }{
		{packagedChart(t, bombs...), "over the limit of 100 MiB"},
		{nested, "over the limit of 10 levels"},
		{packagedChart(t, slices.Repeat([]archived{{name: "web/empty"}}, 20000)...), "over the limit of 20000 files"},
		{packagedChart(t, archived{name: "web/" + strings.Repeat("a/", 512) + "a"}), "over the limit of 1024 bytes"},
		{packagedChart(t, archived{name: "../up"}), "leads outside the chart"},
		{packagedChart(t, archived{name: "/web/a"}), "leads outside the chart"},
		{packagedChart(t, archived{name: `web\..\..\up`}), "leads outside the chart"},
		{packagedChart(t, archived{name: "web/a", text: "../../up", link: true}), "is a link"},
		{packagedChart(t, archived{name: "web/charts/a/values.yaml", text: swellingYAML}), "over the limit of 32 MiB"},
		{packagedChart(t, archived{name: "web/values.yaml", text: strings.Repeat("#", 4<<20+1)}), "over the limit of 4 MiB"},
		{"text", "not a packaged Helm chart"},
	} {
		p.write("web.tgz", tt.archive)
		_, err := p.tryBuild()
		wantError(t, err, nil, "service web", tt.want)
	}
}

func (p *publisher) symlink(name, target string) { ok(p.t, os.Symlink(target, p.path(name))) }

// grow makes a file of zeros that takes no room.
func (p *publisher) grow(name string, size int64) {
	p.write(name, "")
	ok(p.t, os.Truncate(p.path(name), size))
}

func (p *publisher) aliasSubchart(dir string, count int) {
	text := "apiVersion: v2\nname: web\nversion: 1.0.0\ndependencies:\n"
	for i := range count {
		text += fmt.Sprintf("- {name: web, version: 1.0.0, alias: a%d}\n", i)
	}
	p.write(dir+"/Chart.yaml", text)
}

func TestBuildRefusesSourcesOverALimit(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*publisher){
		"release.yaml is over the limit of 1 MiB":     func(p *publisher) { p.grow("release.yaml", 1<<30) },
		"larger than the limit of 1 MiB":              func(p *publisher) { p.grow("versions.yaml", 1<<20+1) },
		"the chart is over the limit of 100 MiB":      func(p *publisher) { p.grow("web/large", 1<<30) },
		".helmignore must be a file within the limit": func(p *publisher) { p.grow("web/.helmignore", 1<<20) },
		"the link templates/up leads in a circle":     func(p *publisher) { p.symlink("web/templates/up", "..") },
		"too many levels of symbolic links":           func(p *publisher) { p.symlink("web/self", "self") },
		"the link stray leads outside the chart":      func(p *publisher) { p.symlink("web/stray", "../binary") },
		"values.yaml: line 1: with every alias":       func(p *publisher) { p.write("web/values.yaml", swellingYAML) },
		"its manifests: line 3: nesting is over the limit": func(p *publisher) {
			p.write("web/templates/pods.yaml", "a: "+strings.Repeat("[", 1000)+strings.Repeat("]", 1000))
		},
		"imageValues more.yaml: line 1: with every alias": func(p *publisher) {
			p.write("more.yaml", swellingYAML)
			p.edit("release.yaml", "./web", "./web, imageValues: [more.yaml]")
		},
		"web.tgz is over the limit of 100 MiB": func(p *publisher) {
			p.grow("web.tgz", 100<<20+1)
			p.edit("release.yaml", "./web", "web.tgz")
		},
		"over the limit of 1000 subcharts": func(p *publisher) {
			p.aliasSubchart("web", 40)
			p.aliasSubchart("web/charts/web", 40)
			p.aliasSubchart("web/charts/web/charts/web", 0)
		},
	} {
		p := newPublisher(t)
		spoil(p)
		_, err := p.tryBuild()
		wantError(t, err, nil, want)
	}
}

func TestBuildFollowsLinksInsideAChartAndHeedsHelmignore(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	p.write("web/.helmignore", "large\nstray\n")
	p.write("web/files/pods.yaml", templateYAML)
	want := contents(t, p.build())
	ok(t, os.RemoveAll(p.path("web/files")))
	p.symlink("web/files", "templates")
	p.symlink("web/stray", "../binary")
	p.grow("web/large", 1<<30)
	p.symlink("linked", "web")
	p.edit("release.yaml", "./web", "./linked")
	if got := contents(t, p.build()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestBuildRefusesDockerArchives(t *testing.T) {
	t.Parallel()
	p := newPublisher(t)
	p.edit("release.yaml", "oci:images:web", "docker-archive:saved.tar")
	listing := func(config, layers string) archived {
		return archived{name: "manifest.json", text: fmt.Sprintf(`[{"Config":%q,"Layers":[%s]}]`, config, layers)}
	}
	large := archived{name: "large", text: strings.Repeat(" ", 8<<20+1)}
	for _, tt := range []struct{ archive, want string }{
		{archiveOf(t, archived{name: "../up"}), "leads outside the archive"},
		{archiveOf(t, archived{name: "a/layer.tar", text: "../../binary", link: true}), "leads outside the archive"},
		{archiveOf(t, archived{name: "a/layer.tar", text: p.path("binary"), link: true}), "leads outside the archive"},
		{archiveOf(t, listing("config", `"../binary"`)), "leads outside the archive"},
		{archiveOf(t, listing("large", ""), large), "over the limit of 8 MiB"},
		{archiveOf(t, archived{name: "manifest.json", text: "large", link: true}, large), "over the limit of 8 MiB"},
		{archiveOf(t, listing("loop", ""), archived{name: "loop", text: "loop", link: true}), "over the limit of 8 links"},
		{archiveOf(t, listing("config", strings.Repeat(`"a",`, 256)+`"a"`)), "over the limit of 256"},
		{archiveOf(t, slices.Repeat([]archived{{name: "empty"}}, 20001)...), "over the limit of 20000 entries"},
	} {
		p.write("saved.tar", tt.archive)
		_, err := p.tryBuild()
		wantError(t, err, nil, "example.com/team/web:1.0", tt.want)
	}
}
