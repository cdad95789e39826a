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
		// pid is the answer to look number n, in the shell's arithmetic.
		pid   string
		looks int
		want  error
	}{
		"steady":                {"7", 1 + steadyLooks, nil},
		"crashes, then fixed":   {"n < 40 ? 100 + n / 8 : 7", 40 + steadyLooks, nil},
		"stopped, then started": {"n < 20 ? 0 : 7", 20 + steadyLooks, nil},
		"starts at the last":    {"n < 70 ? 0 : 7", 70 + steadyLooks, nil},
		"never starts":          {"0", patientLooks, errUnsteady},
		"keeps crashing":        {"100 + n / 8", 80, errUnsteady},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Setenv("PATH", dir)
			counter := filepath.Join(dir, "looks")
			ok(t, os.WriteFile(counter, []byte("0\n"), 0o600))
			script := fmt.Sprintf("#!/bin/sh\nread n <'%s'; echo $((n += 1)) >'%[1]s'; echo $((%s))", counter, tt.pid)
			ok(t, copyProgram(filepath.Join(dir, "systemctl"), strings.NewReader(script)))
			got := machine{}.awaitSteadyKubelet(t.Context())
			looks, err := os.ReadFile(counter)
			ok(t, err)
			if looks := strings.TrimSpace(string(looks)); looks != strconv.Itoa(tt.looks) || !errors.Is(got, tt.want) {
				t.Errorf("it ends after %s looks with %v, want %d looks and %v", looks, got, tt.looks, tt.want)
			}
		})
	}
}
