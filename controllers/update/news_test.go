package update

import (
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestNewsIsSpacedOutButNeverKeepsAFailureOnShow(t *testing.T) {
	var n news
	for _, look := range []struct {
		second   int64
		recorded v1.StageState
		held     bool
	}{
		{0, v1.StageRunning, false}, {2, v1.StageRunning, true}, {4, v1.StageRunning, true}, {5, v1.StageRunning, false},
		{6, v1.StageFailed, false}, {10, v1.StageRunning, true}, {11, v1.StageRunning, false},
	} {
		if held := n.holds(&v1.Stage{State: look.recorded}, time.Unix(look.second, 0), 5*time.Second); held != look.held {
			t.Errorf("look %+v is held: %t", look, held)
		}
	}
}
