package sandbox_test

import (
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

func (c cluster) testJoinAndSwitchOff(t *testing.T) {
	if err := c.Join(t.Context(), sandbox.NodeSpec{Name: "late", Version: "1.34.3"}); err != nil {
		t.Fatal(err)
	}
	c.kubectl(t, "run", "late", "--image="+c.Mirror+"/daemon:v1", `--overrides={"spec": {"nodeName": "late"}}`, "--", "run", "127.0.0.1:0")
	c.await(t, "pod/late", "{.status.phase}", "Running")
	c.SwitchOff("late")
	for end := time.Now().Add(time.Minute); len(c.UpdaterPIDs()) > 0 && time.Now().Before(end); {
		time.Sleep(50 * time.Millisecond)
	}
	// This is long enough for a container's restart, which must not come.
	time.Sleep(2 * time.Second)
	if running := c.KillUpdater(); running != 0 {
		t.Errorf("%d processes run on a node that is switched off", running)
	}
	c.await(t, "pod/late", "{.status.phase} {.status.containerStatuses[0].restartCount}", "Running 0")
}
