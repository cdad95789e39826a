package preflight

import (
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/versionmap"
)

func TestAWithdrawalNamesTheWayForward(t *testing.T) {
	for name, tt := range map[string]struct {
		later []versionmap.Release
		want  string
	}{
		"no fix yet":                  {nil, "ask the publisher"},
		"one that needs it installed": {[]versionmap.Release{{Version: "1.1.1", From: "1.1.0"}}, "ask the publisher"},
		"the nearest that takes over": {[]versionmap.Release{{Version: "1.1.1", From: "1.1.0"}, {Version: "1.1.2", From: ">=1.0.0"}, {Version: "1.2.0", From: ">=1.0.0"}}, "stm update start 1.1.2."},
	} {
		versions := &versionmap.Map{Releases: append([]versionmap.Release{{Version: "1.0.0"}, {Version: "1.1.0", From: "1.0.0", Withdrawn: "loses data"}}, tt.later...)}
		cause, remedy := withdrawal(versions, "1.0.0", "1.1.0", "1.1.0")
		if !strings.Contains(cause, "loses data") || !strings.Contains(remedy, tt.want) || !strings.HasSuffix(remedy, "stm update start 1.1.0 --waive Withdrawal") {
			t.Errorf("%s: %s; %s", name, cause, remedy)
		}
	}
}
