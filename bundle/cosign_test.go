package bundle_test

import (
	"os"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
)

func TestSignaturesByCosignAreAccepted(t *testing.T) {
	t.Parallel()
	for name, format := range map[string]string{"under a .sig tag": "--new-bundle-format=false", "as a Sigstore bundle": "--new-bundle-format=true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, m := newPublisher(t), newMirror(t)
			file := p.build()
			m.load(file)
			p.cosign("generate-key-pair")
			keys := must(bundle.ParseKeys(must(os.ReadFile(p.path("cosign.pub")))(t)))(t)
			release := m.Location + "/shturval/release@" + contents(t, file).Releases[0].Digest.String()
			offline := []string{"--key=cosign.key", "--use-signing-config=false", "--tlog-upload=false", format}

			p.write("report.json", `{"verdict": "do not install"}`)
			p.cosign(append([]string{"attest", "--predicate=report.json", release}, offline...)...)
			_, _, err := m.open().Release(t.Context(), "2.15.0", keys)
			wantError(t, err, bundle.ErrUntrusted) // An attestation is not a signature.

			p.cosign(append([]string{"sign", release}, offline...)...)
			m.load(file)
			for _, trusted := range []bundle.Keys{keys, p.keys()} {
				_, _, err = m.open().Release(t.Context(), "2.15.0", trusted)
				ok(t, err)
			}
			// The signature travels with a download.
			transferred, far := tempFile(t), newMirror(t)
			(&origin{mirror: m, publisher: p, t: t}).download(transferred, 0)
			far.load(transferred)
			_, _, err = far.open().Release(t.Context(), "2.15.0", keys)
			ok(t, err)
			_, _, err = m.open().Release(t.Context(), "2.15.0", bundle.Keys{newKey(t).Public()})
			wantError(t, err, bundle.ErrUntrusted)
		})
	}
}
