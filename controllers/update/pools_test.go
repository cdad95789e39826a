package update

import "testing"

func TestTheCacheIsUsedOnlyOnceTheControlPlanesAreDone(t *testing.T) {
	workers, controlPlane := poolWork{name: "web"}, poolWork{name: "control-plane", controlPlane: true}
	for name, tt := range map[string]struct {
		work    []poolWork
		inPlace nodeStep
		want    bool
	}{
		"workers alone":                    {[]poolWork{workers}, nodeStep{}, true},
		"a control plane in place":         {[]poolWork{workers}, nodeStep{controlPlanes: true}, false},
		"a control plane that is replaced": {[]poolWork{workers, controlPlane}, nodeStep{}, false},
	} {
		if got := (replacing{work: tt.work}).onWorkers(tt.inPlace); got != tt.want {
			t.Errorf("%s: onWorkers() = %t", name, got)
		}
	}
}
