package scenario

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// follower is an stm command that shows work as it goes on. It looks twice a second, and simulated work can be over between
// two looks. So a test that expects a state to be shown holds it until awaitSaid returns.
type follower struct {
	cluster
	output string
	ended  chan error
}

func (c cluster) follow(format string, args ...any) follower {
	f := follower{c, filepath.Join(c.t.TempDir(), "output"), make(chan error, 1)}
	c.must(os.WriteFile(f.output, nil, 0o600))
	go func() {
		_, err := c.Run(c.t.Context(), "sh", "-c", "exec "+fmt.Sprintf(format, args...)+` >"$0" 2>&1`, f.output)
		f.ended <- err
	}()
	return f
}

func (f follower) said() string {
	text, err := os.ReadFile(f.output)
	f.must(err)
	return string(text)
}

func (f follower) awaitSaid(words string) {
	f.t.Helper()
	f.eventually(func(context.Context) error {
		if said := f.said(); !strings.Contains(said, words) {
			return fmt.Errorf("%q is missing from: %s", words, said)
		}
		return nil
	})
}

// end waits for the command's end, and returns all that it has printed.
func (f follower) end(succeeds bool) string {
	f.t.Helper()
	if err := <-f.ended; (err == nil) != succeeds {
		f.t.Fatalf("the command ends with the error %v: %s", err, f.said())
	}
	return f.said()
}
