package bundle_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"oras.land/oras-go/v2"
	orasoci "oras.land/oras-go/v2/content/oci"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci"
	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/oci/signature"
	"github.com/shturval-updater/shturval-updater/test/binaries"
)

// cosign runs the real binary in the publisher's folder.
func (p *publisher) cosign(args ...string) {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), must(binaries.Tool(p.t.Context(), "cosign"))(p.t), args...)
	cmd.Dir, cmd.Env = p.dir, []string{"COSIGN_PASSWORD=test", "HOME=" + p.dir}
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// newReferrersMirror has the referrers API, which distribution lacks.
func newReferrersMirror(t *testing.T) *mirror {
	return serveMirror(t, nil, registry.New(registry.WithReferrersSupport(true), registry.Logger(log.New(io.Discard, "", 0))))
}

func TestTheSignaturesOfImagesTravel(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs cosign 16 times")
	}
	t.Parallel()
	const asTag, asReferrer = "--new-bundle-format=false", "--new-bundle-format=true"
	p := newPublisher(t)
	image := contents(t, p.build()).Releases[0].Images[1]
	sign := func(m *mirror, key, format string) {
		p.cosign("sign", "--recursive", "--key="+key+".key", "--use-signing-config=false", "--tlog-upload=false", format, m.Location+"/team/web@"+image.Digest.String())
	}
	check := func(m *mirror, key, format, name string) {
		p.cosign("verify", "--key="+key+".pub", "--insecure-ignore-tlog", format, m.Location+"/team/web"+name)
	}
	for _, key := range []string{"vendor", "site"} {
		p.cosign("generate-key-pair", "--output-key-prefix="+key)
	}
	// The image is signed where it is made, in a registry with the API.
	upstream := newReferrersMirror(t)
	upstream.load(p.build())
	sign(upstream, "vendor", asTag)
	sign(upstream, "vendor", asReferrer)
	site := newMirror(t)
	site.load(p.build())
	sign(site, "site", asTag)
	sign(site, "site", asReferrer)

	p.edit("release.yaml", "oci:images:web", upstream.Location+"/team/web:1.0")
	p.options.Source = func(context.Context, string) bundle.Registry { return bundle.Registry{PlainHTTP: true} }
	o, file, withAPI := &origin{mirror: newMirror(t), publisher: p, t: t}, tempFile(t), newReferrersMirror(t)
	o.load(p.build())
	o.download(file, 0)
	wantSameFile(t, file, p.build())
	child := must(oci.ParseLinks(must(o.client.Manifest(t.Context(), "team/web", "1.0"))(t)))(t).Manifests[0]
	for _, m := range []*mirror{site, withAPI} {
		m.load(file)
		for _, format := range []string{asTag, asReferrer} {
			check(m, "vendor", format, ":1.0")
			check(m, "vendor", format, "@"+child.Digest.String())
		}
		m.written()
		if m.load(file); len(m.written()) > 0 {
			t.Error("a second load wrote")
		}
	}
	check(site, "site", asTag, ":1.0")
	check(site, "site", asReferrer, ":1.0")
	_, err := withAPI.client.Manifest(t.Context(), "team/web", names.ReferrersTag(image.Digest))
	wantError(t, err, bundle.ErrNotFound)
}

func TestTheSignaturesInALayoutTravel(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	layout := must(orasoci.New(p.path("images")))(t)
	subject := must(layout.Resolve(t.Context(), "web"))(t)
	report := must(oras.PackManifest(t.Context(), layout, oras.PackManifestVersion1_1, "application/vnd.example.report", oras.PackManifestOptions{Subject: &subject}))(t)
	file := p.build()
	if m.load(file); contents(t, file).Attachments != 1 {
		t.Errorf("the contents count %d attachments", contents(t, file).Attachments)
	}
	if got := must(m.client.Referrers(t.Context(), "team/web", subject.Digest))(t); len(got) != 1 || got[0].Digest != report.Digest || got[0].ArtifactType != report.ArtifactType {
		t.Errorf("got the referrers %v, want %v", got, report)
	}
}

func TestARepeatedSignatureDisplacesNoOther(t *testing.T) {
	t.Parallel()
	o, site, file := newOrigin(t, 100), newMirror(t), tempFile(t)
	tag := names.SignatureTag(contents(t, o.build()).Releases[0].Digest)
	links := must(oci.ParseLinks(must(o.client.Manifest(t.Context(), names.ReleasePath, tag))(t)))(t)
	ok(t, o.client.PushManifest(t.Context(), names.ReleasePath, tag, must(oci.NewManifest(*links.Config, links.Layers[0], links.Layers[0]))(t)))
	o.download(file, 0)
	publisher := o.keys()
	o.key = newKey(t)
	site.load(o.build())
	site.load(file)
	ok(t, site.complete(o.keys()))
	ok(t, site.complete(publisher))
}

func TestALoadRestoresTheSignatureOfAnImageThatIsDeletedMeanwhile(t *testing.T) {
	t.Parallel()
	o, site, file := newOrigin(t, 100), newMirror(t), tempFile(t)
	tag := names.SignatureTag(contents(t, o.build()).Releases[0].Images[1].Digest)
	payload := oci.NewBlob("application/vnd.dev.cosign.simplesigning.v1+json", []byte(`{"critical": {}}`))
	signed, config, err := signature.NewManifest(payload.Descriptor)
	ok(t, errors.Join(err, o.client.PushBlob(t.Context(), "team/web", payload.Descriptor, payload.Content), o.client.PushBlob(t.Context(), "team/web", config.Descriptor, config.Content)))
	ok(t, o.client.PushManifest(t.Context(), "team/web", tag, signed))
	o.download(file, 0)
	site.load(file)

	// A second key gives the load something to write, after it has found the image's signature there.
	o.key = newKey(t)
	var deleted atomic.Bool
	site.play(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, ".sig.") && !deleted.Swap(true) {
			ok(t, site.client.DeleteManifest(t.Context(), "team/web", signed.Digest))
		}
		return false
	})
	site.load(file, o.build())
	if must(site.client.Manifest(t.Context(), "team/web", tag))(t); !deleted.Load() {
		t.Error("the signature was never deleted")
	}
}
