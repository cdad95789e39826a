//go:build unix

package host

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestTheTaskWaitsForAKubeletThatStaysUp(t *testing.T) {
	for name, tt := range map[string]struct {
		// pid is the answer to look number n, in the shell's arithmetic.
		pid   string
		looks int
		warns bool
	}{
		"steady":                {"7", 1 + steadyLooks, false},
		"crashes, then mended":  {"n < 40 ? 100 + n / 8 : 7", 40 + steadyLooks, true},
		"stopped, then started": {"n < 20 ? 0 : 7", 20 + steadyLooks, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("PATH", dir)
			counter := filepath.Join(dir, "looks")
			ok(t, os.WriteFile(counter, []byte("0\n"), 0o600))
			script := fmt.Sprintf("#!/bin/sh\nread n <'%s'; echo $((n += 1)) >'%[1]s'; echo $((%s))", counter, tt.pid)
			ok(t, copyProgram(filepath.Join(dir, "systemctl"), strings.NewReader(script)))
			var log strings.Builder
			ok(t, machine{Log: &log}.awaitSteadyKubelet(t.Context(), time.Millisecond))
			looks, err := os.ReadFile(counter)
			ok(t, err)
			if got := strings.TrimSpace(string(looks)); got != strconv.Itoa(tt.looks) || strings.Contains(log.String(), "journalctl") != tt.warns {
				t.Errorf("it ends after %s looks with the log %q, want %d looks and a warning: %t", got, &log, tt.looks, tt.warns)
			}
		})
	}
}
