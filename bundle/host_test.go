package bundle_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/shturval-updater/shturval-updater/bundle"
)

// withHost has the shell stand in for the binaries of a component, of which only the architecture is read.
func withHost(t *testing.T) (p *publisher, binary string) {
	p = withKubernetes(t, standIns(t, "1.34.3"), proxyImage)
	binary = string(must(os.ReadFile("/bin/sh"))(t))
	for name, content := range map[string]string{
		"bin/containerd": binary, "bin/ctr": binary + "ctr", "bin/LICENSE": "text", "runc.amd64": binary + "runc", "host.sh": "#!/bin/sh\necho hello\n",
	} {
		p.write(name, content)
	}
	p.edit("release.yaml", "services:", fmt.Sprintf(`host:
  components:
    - {name: containerd, version: 2.1.4, programs: {%s: bin}}
    - {name: runc, version: v1.3.0, programs: {%[1]s: runc.amd64}}
  script: host.sh
  reboot: true
services:`, platform))
	return p, binary
}

func TestHostChangesReachAHost(t *testing.T) {
	t.Parallel()
	p, binary := withHost(t)
	file, m := p.build(), newMirror(t)
	m.load(file)
	built := contents(t, file).Releases[0]
	host := built.Kubernetes.Host
	if got, want := host.String(), "containerd 2.1.4, runc 1.3.0, a script, a reboot"; got != want || host.Release != built.Version {
		t.Fatalf("got %q of release %s, want %q", got, host.Release, want)
	}
	dir := t.TempDir()
	for _, a := range []bundle.Artifact{host.Components[0].Programs[platform], host.Components[1].Programs[platform], *host.Script} {
		ok(t, m.open().HostFiles(t.Context(), a, dir))
	}
	want := map[string]string{"containerd": binary, "ctr": binary + "ctr", "runc": binary + "runc", "host-script": "#!/bin/sh\necho hello\n"}
	for name, content := range want {
		if got := must(os.ReadFile(filepath.Join(dir, name)))(t); string(got) != content {
			t.Errorf("%s is not what the publisher gave", name)
		}
	}
	if files := must(os.ReadDir(dir))(t); len(files) != len(want) {
		t.Errorf("the host got %v", files)
	}

	// The makers' archive, and a script that was saved on Windows, give the same release.
	ok(t, exec.CommandContext(t.Context(), "tar", "-C", p.dir, "-czf", p.path("containerd.tar.gz"), "bin").Run())
	p.edit("release.yaml", ": bin}", ": containerd.tar.gz}")
	p.write("host.sh", "\ufeff#!/bin/sh\r\necho hello\r\n")
	if got := contents(t, p.build()).Releases[0].Digest; got != built.Digest {
		t.Errorf("the release is %s, and was %s", got, built.Digest)
	}
}

func TestBuildRefusesWhatAHostCannotUse(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ file, old, replacement, want string }{
		{"release.yaml", ": runc.amd64}", ": bin}", "bin holds no Linux binary named runc"},
		{"release.yaml", ": runc.amd64}", ": host.sh}", "host.sh holds no Linux binary named runc"},
		{"release.yaml", ": runc.amd64}", ": gone}", "gone: no such file"},
		{"release.yaml", platform + ": runc", "linux/s390x: runc", "programs lacks linux/" + runtime.GOARCH},
		{"release.yaml", "name: runc", "name: containerd", "lists containerd twice"},
		{"release.yaml", "name: runc", "name: kubelet", "kubelet belongs under kubernetes.programs"},
		{"release.yaml", "name: runc", "name: ../runc", "name must be that of its binary"},
		{"release.yaml", "reboot:", "restart:", "the fields here are components, script, reboot"},
		{"host.sh", "#!/bin/sh\n", "", "must name the interpreter"},
	} {
		p, _ := withHost(t)
		p.edit(tt.file, tt.old, tt.replacement)
		_, err := p.tryBuild()
		wantError(t, err, nil, tt.want)
	}
}
