package main

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

// mirrorHost is a folder in which stm runs, with a release to build, a certificate and one user.
type mirrorHost struct {
	t   *testing.T
	dir string
}

func newMirrorHost(t *testing.T) mirrorHost {
	h := mirrorHost{t, t.TempDir()}
	h.check(os.CopyFS(h.dir, os.DirFS("testdata/release")))
	h.check(ocimage.Write(filepath.Join(h.dir, "images"), ocimage.Spec{Name: "web", Binaries: map[string]string{"linux/amd64": "main.go"}, Tags: []string{"1.0"}}))
	cert, err := loopback.NewCertificate()
	h.check(err)
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	h.check(err)
	for name, data := range map[string][]byte{"ca.pem": cert.CA, "tls.crt": cert.Cert, "tls.key": cert.Key, "users": fmt.Appendf(nil, "ann:%s\r\n", hash)} {
		h.check(os.WriteFile(filepath.Join(h.dir, name), data, 0o600))
	}
	return h
}

func (h mirrorHost) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h mirrorHost) command(args string) *exec.Cmd {
	cmd := exec.CommandContext(h.t.Context(), "stm", strings.Fields(args)...)
	cmd.Dir, cmd.Env = h.dir, append(os.Environ(), "DOCKER_CONFIG="+h.dir, "COSIGN_PASSWORD=test")
	return cmd
}

func (h mirrorHost) run(args string, code int, want string) {
	h.t.Helper()
	cmd := h.command(args)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), want) {
		h.t.Fatalf("stm %s: %v, want exit code %d and %q in:\n%s", args, err, code, want, out)
	}
}

// serve returns once the server has printed its address. stop returns all that it has printed.
func (h mirrorHost) serve(flags string) (host string, stop func() string) {
	cmd := h.command("mirror serve store --listen 127.0.0.1:0 --tls-cert tls.crt --tls-key tls.key --htpasswd users " + flags)
	pipe, err := cmd.StdoutPipe()
	h.check(err)
	cmd.Stderr = cmd.Stdout
	h.check(cmd.Start())
	var out string
	lines := bufio.NewScanner(pipe)
	for host == "" && lines.Scan() {
		out += lines.Text() + "\n"
		_, host, _ = strings.Cut(lines.Text(), " at https://")
	}
	if host == "" {
		h.t.Fatalf("the server ended with %v:\n%s", cmd.Wait(), out)
	}
	return host, func() string {
		h.check(cmd.Process.Signal(syscall.SIGTERM))
		for lines.Scan() {
			out += lines.Text() + "\n"
		}
		h.check(cmd.Wait())
		return out
	}
}

func (h mirrorHost) login(host, password string) {
	login := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ann:"+password)))
	h.check(os.WriteFile(filepath.Join(h.dir, "config.json"), login, 0o600))
}

func TestMirrorServeKeepsItsContentAcrossASignalAndACollection(t *testing.T) {
	t.Parallel()
	h := newMirrorHost(t)
	h.run("key generate", 0, "cosign.pub")
	verify := "mirror verify --key cosign.pub --ca-file ca.pem "

	host, stop := h.serve("")
	h.login(host, "wrong")
	h.run(verify+host+"/platform", 1, "401")
	h.login(host, "secret")
	h.run("bundle build release.yaml --key cosign.key --ca-file ca.pem --to "+host+"/platform", 0, "2.15.0")
	h.run("mirror serve store --listen 127.0.0.1:0 --collect-garbage", 1, "another stm mirror serve")
	if out := stop(); out != "Serving store at https://"+host+"\n" {
		t.Errorf("the server printed %q", out)
	}

	host, stop = h.serve("--collect-garbage")
	h.login(host, "secret")
	h.run(verify+host+"/platform", 0, "is complete")
	if out := stop(); !strings.Contains(out, "Freed 0 B.") {
		t.Errorf("the server printed %q", out)
	}
}
