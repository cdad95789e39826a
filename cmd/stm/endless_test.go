package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func (h mirrorHost) write(name, text string) {
	h.check(os.WriteFile(filepath.Join(h.dir, name), []byte(text), 0o600))
}

func TestEndlessFilesAreRefusedByName(t *testing.T) {
	t.Parallel()
	h := newMirrorHost(t)
	h.run("key generate", 0, "cosign.pub")
	const load, serve = "bundle load b.tar --to 127.0.0.1:1/p ", "mirror serve store --listen 127.0.0.1:0 "
	const install = "install --from 127.0.0.1:1/p --version 1.0.0 --key "
	for _, args := range []string{
		"bundle verify b.tar --key F", "bundle build release.yaml --file b.tar --key F", load + "--ca-file F", load + "--cert-file F --key-file F",
		serve + "--htpasswd F", serve + "--tls-cert F --tls-key F", install + "F", install + "cosign.pub --values F",
		install + "cosign.pub --pull-username nodes --pull-password-file F",
	} {
		h.run(strings.ReplaceAll(args, "F", "/dev/zero"), 1, "/dev/zero is over the limit")
	}
}

func TestFilesMayBeUTF16(t *testing.T) {
	t.Parallel()
	h := newMirrorHost(t)
	h.run("key generate", 0, "cosign.pub")
	for _, name := range []string{"cosign.key", "cosign.pub", "ca.pem", "tls.crt", "tls.key"} {
		text, err := os.ReadFile(filepath.Join(h.dir, name))
		h.check(err)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(string(text), "\n", "\r\n"))
		h.check(err)
		h.write(name, wide)
	}
	host, stop := h.serve("")
	defer stop()
	h.login(host, "secret")
	h.run("bundle build release.yaml --key cosign.key --ca-file ca.pem --to "+host+"/platform", 0, "2.15.0")
	h.run("mirror verify --key cosign.pub --ca-file ca.pem "+host+"/platform", 0, "is complete")
}

func TestATemplateThatWritesWithoutEndIsRefused(t *testing.T) {
	t.Parallel()
	h := newMirrorHost(t)
	h.run("key generate", 0, "cosign.pub")
	h.write("web/templates/endless.yaml", "{{ range until 100000 }}{{ range until 100000 }}"+strings.Repeat("#", 10000)+"{{ end }}{{ end }}")
	h.run("bundle build release.yaml --key cosign.key --file b.tar", 1, "render chart web: its templates are over the limit")
	h.check(os.CopyFS(filepath.Join(h.dir, "next"), os.DirFS(filepath.Join(h.dir, "web"))))
	h.write("next/Chart.yaml", "{apiVersion: v2, name: web, version: 99.0.0}")
	h.run("release next --service web=./next", 1, "render chart web: its templates are over the limit")
}

// Once stm has opened the pipe, it has also taken over the signal.
func TestOneInterruptEndsACommandThatIsStuck(t *testing.T) {
	t.Parallel()
	h := newMirrorHost(t)
	h.check(syscall.Mkfifo(filepath.Join(h.dir, "pipe"), 0o600))
	cmd := h.command("bundle verify b.tar --key pipe")
	h.check(cmd.Start())
	pipe, err := os.OpenFile(filepath.Join(h.dir, "pipe"), os.O_WRONLY, 0)
	h.check(err)
	defer func() { _ = pipe.Close() }()
	h.check(cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("stm ended with %v", err)
	}
}
