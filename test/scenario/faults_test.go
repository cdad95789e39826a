package scenario

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/faults"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const (
	updatedState = `kubectl get nodes -o 'jsonpath={..kubeletVersion}'; echo
helm list -A -o json | grep -o '"chart":"[^"]*"' | cut -d'"' -f4
helm get values web -n web -o json | grep -o '"greeting":"[^"]*"'
kubectl get deployments,daemonsets -A -l app.kubernetes.io/managed-by=Helm -o 'jsonpath={range .items[*]}{.metadata.name}{" "}{end}'; echo
kubectl get crd widgets.samples.example.com -o 'jsonpath={..spec.properties.color.type}'; echo
kubectl -n shop get pods -o name | wc -l
` + leftovers
	updated = `v1.34.3 v1.34.3 v1.34.3
node-config-2.15.0
shturval-update-2.15.0
web-2.15.0
widgets-2.15.0
"greeting":"set by the administrator"
shturval-update web widgets shturval-node-config 
string
6`
)

func TestFaultsInAnUpdate(t *testing.T) {
	underFaults(t, 10, func(t *testing.T, choose choice) error {
		h := &harness{cluster: start(t, sandbox.Options{}), mostCordoned: 1, apps: map[string]int{"shop": 6}}
		h.sh(shop)
		h.load("2.15.0")
		h.disturb(choose, "")
		h.ask("2.15.0")
		if err := h.reach("Idle 2.15.0 2.14.0>2.15.0:Completed", h.status); err != nil {
			return err
		}
		h.equal("the hosts' tasks, each once", h.work(), "control-plane:control-plane-1 kubelet:control-plane-1 kubelet:worker-1 kubelet:worker-2")
		return h.reach(updated, h.prints(updatedState))
	})
}

func TestFaultsInADrain(t *testing.T) {
	underFaults(t, 3, func(t *testing.T, choose choice) error { return drainUnderFaults(t, choose, "") })
}

func drainUnderFaults(t *testing.T, choose choice, binary string) error {
	h := &harness{cluster: start(t, sandbox.Options{}), mostCordoned: 1, apps: map[string]int{"shop": 6}}
	h.sh(shop)
	node := h.nodeOf("shop", "app=shop")
	h.disturb(choose, binary)
	h.startOperation(node, "Maintenance")
	drained := fmt.Sprintf(`kubectl -n shturval-update-system get shturvalnodeoperation %s -o 'jsonpath={.status.step}'
kubectl -n shop get pods --field-selector spec.nodeName=%[1]s -o name`, node)
	if err := h.reach("Drained", h.prints(drained)); err != nil {
		return err
	}
	h.sh("kubectl -n shturval-update-system delete shturvalnodeoperation %s --wait=false", node)
	return h.reach("6", h.prints("kubectl -n shop get pods -o name | wc -l\n"+leftovers))
}

// TestFaultsFindABug gives the updater a cordon in two writes, which works as long as nothing comes between them.
func TestFaultsFindABug(t *testing.T) {
	if !*allFaults {
		t.Skip("it compiles another updater; run: make test-faults")
	}
	binary := mutant(t, "internal/nodes/drain/cordon.go", "var result Cordoned\n", `var result Cordoned
	if n, err := d.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); err == nil && !n.Spec.Unschedulable {
		_ = d.patchNode(ctx, name, func(n *corev1.Node) bool { n.Spec.Unschedulable = true; return true })
		_ = d.patchNode(ctx, name, func(n *corev1.Node) bool { metav1.SetMetaDataAnnotation(&n.ObjectMeta, cordonAnnotation, "true"); return true })
	}
`)
	t.Run("undisturbed", func(t *testing.T) {
		if err := drainUnderFaults(t, every(faults.None), binary); err != nil {
			t.Error(err)
		}
	})
	t.Run("crash", func(t *testing.T) {
		if err := drainUnderFaults(t, every(faults.Crash), binary); err == nil || !strings.Contains(err.Error(), "unschedulable: true") {
			t.Errorf("the harness says %v, want it to find the cordon that is left", err)
		}
	})
}

// mutant compiles the updater with one text of a file replaced, and leaves the checkout as it is.
func mutant(t *testing.T, file, old, replacement string) string {
	dir, original := t.TempDir(), filepath.Join(binaries.Root(), file)
	changed, overlay, binary := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "updater")
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	source, err := os.ReadFile(original)
	if must(err); strings.Count(string(source), old) != 1 {
		t.Fatalf("%s does not hold %q once", file, old)
	}
	must(os.WriteFile(changed, []byte(strings.Replace(string(source), old, replacement, 1)), 0o600))
	files, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
	must(err)
	must(os.WriteFile(overlay, files, 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay, "-ldflags=-s -w", "-o", binary, "./cmd/updater")
	build.Dir = binaries.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}
