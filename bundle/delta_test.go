package bundle_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
)

// newChain has the releases 2.13.0, 2.14.0 and 2.15.0, one hop after another. The first and the last share
// their layer, which the last keeps in other repositories. It returns the bundle of the first.
func newChain(t *testing.T) (o *origin, base string) {
	o = &origin{mirror: newMirror(t), publisher: newPublisher(t), t: t}
	o.edit("versions.yaml", "- {version: 2.14.0, kubernetes: 1.33.4}", "- {version: 2.13.0, kubernetes: 1.33.4}\n  - {version: 2.14.0, kubernetes: 1.33.4, from: '2.13.0'}")
	for version, seed := range map[string]byte{"2.13.0": 1, "2.14.0": 2, "2.15.0": 1} {
		text := strings.Replace(releaseYAML, "2.15.0", version, 1)
		o.write("release.yaml", strings.NewReplacer(`:web"}`, `:web", as: v`+version+`/web}`, `:migrate"}`, `:migrate", as: v`+version+`/migrate}`).Replace(text))
		o.images(noise(seed, 100_000))
		file := o.build()
		if o.load(file); version == "2.13.0" {
			base = file
		}
	}
	return o, base
}

func (o *origin) delta() string {
	file := tempFile(o.t)
	must(must(o.open("2.15.0", "2.13.0"))(o.t).WriteFile(o.t.Context(), file, bundle.WriteOptions{}))(o.t)
	return file
}

func TestADeltaHasTheRouteAndOnlyNewBlobs(t *testing.T) {
	t.Parallel()
	o, base := newChain(t)
	shared, _ := largest(t, base)
	o.watch()
	delta := o.delta()
	ok(t, verify(t, delta, o.keys()))
	got := contents(t, delta)
	if len(got.Releases) != 2 || got.Releases[0].Version != "2.14.0" || got.Releases[1].Version != "2.15.0" || got.Since != "2.13.0" {
		t.Errorf("the delta has %+v", got)
	}
	_, asked := o.asked.Load(shared)
	if _, has := blobOffsets(t, read(t, delta))[shared]; has || asked {
		t.Errorf("the installed release's layer: in the delta %t, fetched %t", has, asked)
	}

	mounting, refusing, together := newMirror(t), newMirror(t), newMirror(t)
	refusing.play(refuseMounts)
	together.load(delta, base)
	for _, m := range []*mirror{mounting, refusing, together} {
		m.load(base)
		m.load(delta)
		ok(t, m.complete(o.keys()))
		m.written()
		if m.load(delta); len(m.written()) > 0 {
			t.Error("a second load wrote")
		}
	}
}

func TestADeltaChecksItsBaseBeforeItWrites(t *testing.T) {
	t.Parallel()
	o, base := newChain(t)
	delta, empty, damaged, other := o.delta(), newMirror(t), newMirror(t), newMirror(t)
	shared, _ := largest(t, base)
	damaged.load(base)
	ok(t, damaged.storage.DeleteBlob(shared))
	o.write("release.yaml", "{version: 2.13.0, versionMap: versions.yaml}")
	other.load(o.build())
	for m, want := range map[*mirror]string{empty: "lacks that release", damaged: shared.String(), other: "another release of that version"} {
		m.written()
		wantError(t, m.tryLoad(delta), bundle.ErrIncomplete, "release 2.13.0", want)
		if writes := m.written(); len(writes) > 0 {
			t.Errorf("wrote %v", writes)
		}
	}
}

func TestWithoutItsBaseAtTheSourceADeltaIsWhole(t *testing.T) {
	t.Parallel()
	o := newOrigin(t, 100)
	var warnings []string
	b := must(bundle.Download(t.Context(), "v2.15.0", bundle.DownloadOptions{
		From: o.Registry, Keys: o.keys(), Since: "v2.14.0", OnWarning: func(text string) { warnings = append(warnings, text) },
	}))(t)
	defer func() { _ = b.Close() }()
	if b.Contents().Since != "" || !slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, "nothing is left out") }) {
		t.Errorf("got a delta since %q and the warnings %q", b.Contents().Since, warnings)
	}
}
