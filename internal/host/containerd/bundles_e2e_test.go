//go:build e2e && linux

package containerd

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/lab"
)

// The bundles are a whole one and a delta in volumes.
func TestARealContainerdPullsFromBundlesInPlace(t *testing.T) {
	fixtures := filepath.Join(binaries.Root(), "test/compatibility/testdata/v1")
	stm, err := binaries.Build(t.Context(), "stm")
	check(t, err)
	serve := exec.CommandContext(t.Context(), stm, "mirror", "serve", "--listen", "127.0.0.1:0", "--prefix", "platform",
		"--bundle", fixtures+"/1.0.0.tar", "--bundle", fixtures+"/volumes", "--key", fixtures+"/cosign.pub")
	out, err := serve.StdoutPipe()
	check(t, err)
	serve.Stderr = t.Output()
	check(t, serve.Start())
	t.Cleanup(func() { _ = serve.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	_, location, _ := strings.Cut(strings.TrimSpace(line), " at http://")

	dir, err := lab.Containerd.Binaries(t.Context())
	check(t, err)
	m := newMachine(t, map[string]string{"config.toml": isolated})
	p := &process{t: t, service: service{binary: dir + "/containerd", config: m.dir + "/config.toml", endpoint: "unix://" + m.dir + "/sock"}}
	t.Cleanup(p.stop)
	check(t, p.restart(t.Context()))

	delta, err := bundle.Open(t.Context(), fixtures+"/volumes")
	check(t, err)
	defer func() { _ = delta.Close() }()
	ids := map[string]bool{}
	for _, image := range delta.Contents().Releases[0].Images {
		id, err := p.pullWith(location+"/"+image.Path+"@"+image.Digest.String(), nil)
		check(t, err)
		p.pulls(location+"/"+image.Reference(), nil, id)
		ids[id] = true
	}
	if len(ids) < 2 {
		t.Errorf("pulled only %v", ids)
	}
}
