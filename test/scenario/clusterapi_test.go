//go:build clusterapi

package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/clusterapi"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// managed is a cluster under Cluster API's real controller.
type managed struct {
	cluster
	rig *clusterapi.Rig
}

func startManaged(t *testing.T, nodes sandbox.Options, opts clusterapi.Options) managed {
	c := start(t, nodes)
	// Its pod has data on the host, and would hold any machine that a drain moved it to.
	c.sh("kubectl -n logging scale deployment --all --replicas 0")
	f := managed{c, clusterapi.Start(t, c.Sandbox, opts)}
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := c.Run(context.Background(), "kubectl", "-n", v1.Namespace, "get", "updatepool,nodeoperation,shturvalupdate", "-o", "yaml")
			t.Log(out)
		}
	})
	return f
}

// addPool makes a MachineDeployment with the template NAME-1, and its pool.
func (f managed) addPool(name string, size int, opts clusterapi.PoolOptions, spec string) {
	f.t.Helper()
	f.rig.AddPool(name, size, opts)
	f.applyPool(name, fmt.Sprintf("nodeSelector: {matchLabels: {pool: %s}}, %s", name, spec))
}

func (f managed) patchPool(name, spec string) {
	f.t.Helper()
	f.sh(`kubectl -n shturval-update-system patch updatepool %s --type merge -p '{"spec":%s}'`, name, spec)
}

// manage runs kubectl on the Cluster's namespace in the management cluster.
func (f managed) manage(format string, args ...any) string {
	f.t.Helper()
	return f.sh("kubectl --kubeconfig %s -n %s %s", f.rig.Kubeconfig, clusterapi.Namespace, fmt.Sprintf(format, args...))
}

// awaitManaged repeats what manage would run until it succeeds.
func (f managed) awaitManaged(line string) {
	f.t.Helper()
	f.awaitOutput("", fmt.Sprintf("kubectl --kubeconfig %s -n %s %s >/dev/null", f.rig.Kubeconfig, clusterapi.Namespace, line))
}

// addApp runs pods in a pool, under a budget that only isolation can meet.
func (f managed) addApp(name, pool string, replicas int) {
	f.t.Helper()
	f.sh(`kubectl create deployment %[1]s --image "$MIRROR/samples/web:2.14.0" --replicas 0
kubectl patch deployment %[1]s -p '{"spec":{"replicas":%[3]d,"template":{"spec":{"nodeSelector":{"pool":"%[2]s"}}}}}'
kubectl create pdb %[1]s --selector app=%[1]s --min-available 100%%; kubectl rollout status deployment %[1]s`, name, pool, replicas)
}

// machines names those of a pool, oldest first. Each node has its machine's name.
func (f managed) machines(pool string) (names []string) {
	for _, m := range f.rig.Machines(pool) {
		names = append(names, m.Name)
	}
	return names
}

// kept counts the given machines that a pool still has.
func (f managed) kept(pool string, before []string) string {
	return fmt.Sprint(len(slices.DeleteFunc(f.machines(pool), func(name string) bool { return !slices.Contains(before, name) })))
}

// deployment sums up what a cycle borrows from a MachineDeployment.
func (f managed) deployment(name string) string {
	f.t.Helper()
	md := &clusterv1.MachineDeployment{}
	f.must(f.rig.Client.Get(f.t.Context(), clusterapi.Key(name), md))
	strategy, machine := md.Spec.Rollout.Strategy, md.Spec.Template.Spec
	words := []string{fmt.Sprint(*md.Spec.Replicas), machine.InfrastructureRef.Name, machine.Version, string(strategy.Type)}
	if limits := strategy.RollingUpdate; limits.MaxSurge != nil {
		words = append(words, limits.MaxSurge.String()+"/"+limits.MaxUnavailable.String())
	}
	for _, mark := range [][2]string{{clusterv1.AutoscalerMaxSizeAnnotation, "autoscaled"}, {clusterv1.PausedAnnotation, "paused"}, {"update.shturval.dev/cycle", "borrowed"}} {
		if _, set := md.Annotations[mark[0]]; set {
			words = append(words, mark[1])
		}
	}
	return strings.Join(words, " ")
}

func (f managed) awaitCycle(pool string, state v1.CycleState, words ...string) *v1.CycleStatus {
	f.t.Helper()
	var c *v1.CycleStatus
	f.eventually(func(ctx context.Context) error {
		p := &v1.ShturvalNodePool{}
		if err := f.ours.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: pool}, p); err != nil {
			return err
		}
		c = p.Status.Cycle
		if c == nil || c.State != state || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(c.Reason+c.Message+c.WaitingFor, w) }) {
			return fmt.Errorf("the cycle of pool %s is %+v, want %s with %q", pool, c, state, words)
		}
		return nil
	})
	return c
}

// awaitEvent waits for one on the Machine and, if there is one, on the Node of that name.
func (f managed) awaitEvent(kinds, name, reason string, words ...string) {
	f.t.Helper()
	for kind := range strings.FieldsSeq(kinds) {
		f.eventually(func(ctx context.Context) error {
			var events corev1.EventList
			of := client.MatchingFields{"involvedObject.kind": kind, "involvedObject.name": name, "reason": reason}
			if err := f.rig.Client.List(ctx, &events, of); err != nil {
				return err
			}
			for _, e := range events.Items {
				if !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(e.Message, w) }) {
					return nil
				}
			}
			return fmt.Errorf("%s %s has no event %s with %q, of %+v", kind, name, reason, words, events.Items)
		})
	}
}

// kill is a machine that has died.
func (f managed) kill(nodes ...string) {
	f.t.Helper()
	for _, node := range nodes {
		f.must(f.SetUnreachable(f.t.Context(), node))
	}
}

func (f managed) awaitNoHooks() {
	f.t.Helper()
	f.awaitOutput("", fmt.Sprintf("kubectl --kubeconfig %s get machines -A -o yaml | grep shturval || true", f.rig.Kubeconfig))
	f.awaitOutput("", "kubectl -n shturval-update-system get updatepool -o 'jsonpath={..finalizers}'")
}

// giveKubeconfig makes the Secret "management", whose user has only the Role that the docs give.
func (f managed) giveKubeconfig() {
	f.t.Helper()
	f.sh(`cp %s %s/limited; cd %[2]s; manage="kubectl --kubeconfig limited -n fleet"
sed -n '/^apiVersion: rbac/,/infrastructure/p' %[3]s/docs/cluster-api.md | $manage create -f -
$manage create serviceaccount updater; $manage create rolebinding updater --role shturval-update --serviceaccount fleet:updater
$manage config set-credentials updater --token "$($manage create token updater)"; kubectl --kubeconfig limited config set-context --current --user updater
$manage config view --minify --flatten | kubectl -n shturval-update-system create secret generic management --from-file value=/dev/stdin`,
		f.rig.Kubeconfig, f.t.TempDir(), binaries.Root())
}
