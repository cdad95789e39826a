package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"stm": main})
}

// TestScripts runs testdata/*.txtar. Each script starts with the files of testdata/release, an OCI
// layout named images, and the real cosign, crane and helm on its PATH.
func TestScripts(t *testing.T) {
	var tools string
	for _, name := range []string{"cosign", "crane", "helm"} {
		path, err := binaries.Tool(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		tools += filepath.Dir(path) + string(os.PathListSeparator)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", tools+env.Getenv("PATH"))
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("COSIGN_PASSWORD", "test")
			if err := os.CopyFS(env.WorkDir, os.DirFS("testdata/release")); err != nil {
				return err
			}
			platforms := map[string]string{"linux/amd64": "testdata/release/notes.md", "linux/arm64": "testdata/release/notes.md"}
			return ocimage.Write(filepath.Join(env.WorkDir, "images"), ocimage.Spec{Name: "web", Binaries: platforms, Tags: []string{"1.0"}})
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"registry": startRegistry, "exits": exits, "capture": capture, "replace": replace, "halve": halve,
		},
	})
}

// startRegistry is "registry VARIABLE [secure]". A secure one has TLS, with its CA in ca.pem,
// and a login, which is in login/config.json.
func startRegistry(ts *testscript.TestScript, _ bool, args []string) {
	var options testregistry.Options
	if len(args) > 1 {
		options = testregistry.Options{TLS: true, Username: "loader", Password: "secret"}
	}
	r, err := testregistry.New(ts.MkAbs("registry-"+args[0]), options)
	ts.Check(err)
	ts.Defer(r.Close)
	ts.Setenv(args[0], r.Host)
	if options.TLS {
		login := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, r.Host, base64.StdEncoding.EncodeToString([]byte("loader:secret")))
		ts.Check(os.MkdirAll(ts.MkAbs("login"), 0o700))
		ts.Check(os.WriteFile(ts.MkAbs("login/config.json"), login, 0o600))
		ts.Check(os.WriteFile(ts.MkAbs("ca.pem"), r.CA, 0o600))
	}
}

// exits is "exits CODE BINARY ARG...".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit code %s", err, args[0])
	}
}

// capture is "capture VARIABLE FILE PATTERN". It keeps the first match.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[2]).FindString(ts.ReadFile(args[1]))
	if match == "" {
		ts.Fatalf("%s has no %s", args[1], args[2])
	}
	ts.Setenv(args[0], match)
}

// replace is "replace FROM TO OLD NEW". It writes a changed copy of a file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[2]) {
		ts.Fatalf("%s has no %s", args[0], args[2])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(strings.Replace(text, args[2], args[3], 1)), 0o600))
}

// halve is "halve FROM TO". It copies the first half of a file.
func halve(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(text[:len(text)/2]), 0o600))
}
