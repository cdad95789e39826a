package bundle_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/test/programs"
)

func TestSignaturesByCosignAreAccepted(t *testing.T) {
	t.Parallel()
	path := must(programs.Tool(t.Context(), "cosign"))(t)
	for name, format := range map[string]string{"under a .sig tag": "--new-bundle-format=false", "as a Sigstore bundle": "--new-bundle-format=true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, m := newPublisher(t), newMirror(t)
			cosign := func(args ...string) {
				cmd := exec.CommandContext(t.Context(), path, args...)
				cmd.Dir, cmd.Env = p.dir, []string{"COSIGN_PASSWORD=test", "HOME=" + p.dir}
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v\n%s", cmd, err, out)
				}
			}
			file := p.build()
			m.load(file)
			cosign("generate-key-pair")
			keys := must(bundle.ParseKeys(must(os.ReadFile(p.path("cosign.pub")))(t)))(t)
			release := m.Location + "/shturval/release@" + contents(t, file).Releases[0].Digest.String()
			offline := []string{"--key=cosign.key", "--use-signing-config=false", "--tlog-upload=false", format}

			p.write("report.json", `{"verdict": "do not install"}`)
			cosign(append([]string{"attest", "--predicate=report.json", release}, offline...)...)
			_, _, err := m.open().Release(t.Context(), "2.15.0", keys)
			wantError(t, err, bundle.ErrUntrusted) // An attestation is not a signature.

			cosign(append([]string{"sign", release}, offline...)...)
			m.load(file)
			for _, trusted := range []bundle.Keys{keys, p.keys()} {
				_, _, err = m.open().Release(t.Context(), "2.15.0", trusted)
				ok(t, err)
			}
			_, _, err = m.open().Release(t.Context(), "2.15.0", bundle.Keys{newKey(t).Public()})
			wantError(t, err, bundle.ErrUntrusted)
		})
	}
}
