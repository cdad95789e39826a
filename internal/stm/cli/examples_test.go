package cli

import (
	"testing"

	"github.com/shturval-updater/shturval-updater/test/examples"
)

func TestExamples(t *testing.T) { examples.Check(t, newRootCommand) }
