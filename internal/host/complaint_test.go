package host

import (
	"slices"
	"testing"
)

func TestAComplaintEndsWithItsValue(t *testing.T) {
	for line, want := range map[string]string{
		`E0101 run.go:72] "command failed" err="dial: desc = \"no such file\""`:  `dial: desc = "no such file"`,
		`E0101 run.go:72] "command failed" err="bad map[a:{b}]: {c}" logger="x"`: `bad map[a:{b}]: {c}`,
		`{"msg":"command failed","err":"no gate \"A\"","v":0}`:                   `no gate "A"`,
	} {
		if got := complaintsIn(line); !slices.Equal(got, []string{want}) {
			t.Errorf("complaintsIn(%s) = %q, want %q", line, got, want)
		}
	}
}
