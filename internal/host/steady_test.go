//go:build unix

package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestTheTaskWaitsForAKubeletThatStaysUp(t *testing.T) {
	for name, tt := range map[string]struct {
		// pid is the answer to check number n, in the shell's arithmetic.
		pid    string
		checks int
		want   error
	}{
		"steady":                {"7", 1 + steadyChecks, nil},
		"crashes, then fixed":   {"n < 40 ? 100 + n / 8 : 7", 40 + steadyChecks, nil},
		"stopped, then started": {"n < 20 ? 0 : 7", 20 + steadyChecks, nil},
		"starts at the last":    {"n < 70 ? 0 : 7", 70 + steadyChecks, nil},
		"never starts":          {"0", startupChecks, errUnsteady},
		"keeps crashing":        {"100 + n / 8", 80, errUnsteady},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("PATH", dir)
			counter := filepath.Join(dir, "checks")
			ok(t, os.WriteFile(counter, []byte("0\n"), 0o600))
			script := fmt.Sprintf("#!/bin/sh\nread n <'%s'; echo $((n += 1)) >'%[1]s'; echo $((%s))", counter, tt.pid)
			ok(t, copyBinary(filepath.Join(dir, "systemctl"), strings.NewReader(script)))
			got := machine{}.awaitSteadyKubelet(t.Context())
			checks, err := os.ReadFile(counter)
			ok(t, err)
			if checks := strings.TrimSpace(string(checks)); checks != strconv.Itoa(tt.checks) || !errors.Is(got, tt.want) {
				t.Errorf("it ends after %s checks with %v, want %d checks and %v", checks, got, tt.checks, tt.want)
			}
		})
	}
}
