package fuzzing

import (
	"errors"
	"flag"
	"strconv"
	"testing"
)

// Run is a TestMain that fixes rapid's seed and its number of checks. Flags on the command line still win.
func Run(m *testing.M, checks int) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", strconv.Itoa(checks)), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}
