package removedsetting

import (
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shturval-updater/shturval-updater/test/binaries"
)

func TestGate(t *testing.T) {
	for _, tt := range []struct {
		minor uint
		gate  string
		value bool
		want  Verdict
	}{
		{33, "PodDisruptionConditions", true, Accepted},
		{34, "PodDisruptionConditions", true, Removed},
		{37, "SidecarContainers", true, Removed},
		{34, "NodeSwap", true, Accepted},
		{34, "NodeSwap", false, Locked},
		{36, "NeverAGate", false, Removed},
		{36, "AllAlpha", false, Accepted},
		{99, "PodDisruptionConditions", true, Accepted},
	} {
		if got := Gate(tt.minor, tt.gate, tt.value); got != tt.want {
			t.Errorf("%+v: got %d", tt, got)
		}
	}
}

func TestParseGates(t *testing.T) {
	got := ParseGates([]string{"A=true, B = false,wardle:C=true,nonsense", "kube:D=1,A=false"})
	if want := map[string]bool{"A": false, "B": false, "D": true}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// ask returns all that a real binary says about its flags. With --version it does nothing but read them.
func ask(t *testing.T, kubernetes, binary string, args ...string) string {
	dir, err := binaries.Kubernetes(t.Context(), kubernetes)
	if err != nil {
		t.Fatal(err)
	}
	out, _ := exec.CommandContext(t.Context(), filepath.Join(dir, binary), append([]string{"--version"}, args...)...).CombinedOutput()
	return string(out)
}

var (
	removedGate = regexp.MustCompile(`unrecognized feature gate: (\w+)`)
	listedGate  = regexp.MustCompile(`(\w+)=true\|false`)
)

func TestTheGatesAreThoseOfTheRealBinaries(t *testing.T) {
	for _, kubernetes := range binaries.Tried() {
		minor := version.MustParseGeneric(kubernetes).Minor()
		column := slices.Index(known().minors, minor)
		if column < 0 {
			t.Fatalf("gates.txt lacks %s", kubernetes)
		}
		for _, m := range listedGate.FindAllStringSubmatch(ask(t, kubernetes, "kube-controller-manager", "--help"), -1) {
			if Gate(minor, m[1], true) == Removed {
				t.Errorf("%s has the gate %s", kubernetes, m[1])
			}
		}
		var present []string
		for gate, cells := range known().gates {
			if cells[column] != absent {
				present = append(present, gate)
			} else if column > 0 && cells[column-1] != absent && !removedGate.MatchString(ask(t, kubernetes, "kube-controller-manager", "--feature-gates="+gate+"=true")) {
				t.Errorf("%s still has the gate %s", kubernetes, gate)
			}
		}
		// A binary names all gates that are locked, unless it meets one that it does not have.
		for _, value := range []string{"true", "false"} {
			said := ask(t, kubernetes, "kube-controller-manager", "--feature-gates="+strings.Join(present, "="+value+",")+"="+value)
			if unknown := removedGate.FindString(said); unknown != "" {
				t.Fatalf("%s: %s", kubernetes, unknown)
			}
			for _, gate := range present {
				if locked := strings.Contains(said, "gate "+gate+" to "+value+", feature is locked"); locked != (Gate(minor, gate, value == "true") == Locked) {
					t.Errorf("%s with %s=%s: the binary refuses it: %t", kubernetes, gate, value, locked)
				}
			}
		}
	}
}

func TestTheFlagsAreThoseOfTheRealBinaries(t *testing.T) {
	for _, kubernetes := range binaries.Tried() {
		minor := version.MustParseGeneric(kubernetes).Minor()
		for _, removed := range removedFlags {
			for name := range strings.FieldsSeq(removed.names) {
				unknown := strings.Contains(ask(t, kubernetes, removed.component, "--"+name+"=1"), "unknown flag: --"+name)
				if got := Flag(minor, removed.component, name); (got == Removed) != unknown {
					t.Errorf("%s %s --%s: got the verdict %d, and the binary refuses it: %t", removed.component, kubernetes, name, got, unknown)
				}
			}
		}
	}
}
