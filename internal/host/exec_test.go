//go:build unix

package host

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const (
	idleSystemd    = "case $* in *ExecStart*) echo '{ path=/absent/kubelet ; }';; *) echo inactive;; esac"
	failingKubeadm = `i=0; while [ $((i += 1)) -le 1000 ]; do echo "[upgrade] step $i"; done; echo 'error execution phase: etcd is full' >&2; exit 1`
)

func TestFailureEndsInTheTailOfKubeadmsOutput(t *testing.T) {
	h, task := machine{Dir: t.TempDir(), Log: io.Discard}, hosttask.Task{Action: hosttask.ControlPlane, Attempt: "1", Version: "1.34.3", First: true, Programs: digest.FromString("")}
	dir := h.staged(task.Programs)
	t.Setenv("PATH", dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, script := range map[string]string{"systemctl": idleSystemd, "kubeadm": failingKubeadm} {
		if err := copyBinary(filepath.Join(dir, name), strings.NewReader("#!/bin/sh\n"+script)); err != nil {
			t.Fatal(err)
		}
	}
	if err := h.write("task.json", task); err != nil {
		t.Fatal(err)
	}
	unitErr := h.runUnit(t.Context())

	// A pod that attaches to the task writes this error as its termination message.
	err := h.Run(t.Context(), task, nil, io.Discard)
	if unitErr == nil || err == nil {
		t.Fatalf("the unit ends with %v, and the pod with %v", unitErr, err)
	}
	const terminationLimit = 4096
	if got := err.Error(); len(got) > terminationLimit || !strings.HasPrefix(got, "kubeadm upgrade apply v1.34.3 --yes: exit status 1: ") ||
		!strings.HasSuffix(got, "step 999\n[upgrade] step 1000\nerror execution phase: etcd is full") {
		t.Errorf("the pod's message is %s", got)
	}
	if log, err := os.ReadFile(filepath.Join(h.Dir, logFile)); err != nil || !strings.HasPrefix(string(log), "[upgrade] step 1\n") {
		t.Errorf("the log on the host begins with %.40q: %v", log, err)
	}
}

func TestKubeadmIsRepeatedOnlyWhileItsJobDoesNotRun(t *testing.T) {
	for name, tt := range map[string]struct {
		script string
		runs   int
		fails  bool
	}{
		"the Job runs at last": {`[ $n -ge 3 ] || { echo '[ERROR CreateJob]: late'; exit 1; }`, 3, false},
		"it never runs":        {`echo '[ERROR CreateJob]: late'; exit 1`, jobCheckTries, true},
		"another failure":      {`echo 'etcd is full'; exit 1`, 1, true},
	} {
		h, task := machine{Dir: t.TempDir(), Log: io.Discard}, hosttask.Task{Programs: digest.FromString("")}
		counter := filepath.Join(h.Dir, "runs")
		ok(t, os.MkdirAll(h.staged(task.Programs), 0o700))
		ok(t, os.WriteFile(counter, []byte("0\n"), 0o600))
		script := fmt.Sprintf("#!/bin/sh\nread n <'%s'; echo $((n += 1)) >'%[1]s'; %s", counter, tt.script)
		ok(t, copyBinary(filepath.Join(h.staged(task.Programs), "kubeadm"), strings.NewReader(script)))
		err := h.runKubeadm(t.Context(), task)
		if runs, _ := os.ReadFile(counter); string(runs) != fmt.Sprintln(tt.runs) || (err != nil) != tt.fails {
			t.Errorf("%s: %q runs end in %v, want %d runs and a failure: %t", name, runs, err, tt.runs, tt.fails)
		}
	}
}
