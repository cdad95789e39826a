package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// patience only ends a test that hangs. Nothing here asserts speed.
const patience = 4 * time.Minute

var singleton = client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}

// cluster is a sandbox whose methods end the test on an error.
type cluster struct {
	*sandbox.Sandbox
	t    *testing.T
	ours client.Client
}

func start(t *testing.T, opts sandbox.Options) cluster {
	t.Helper()
	t.Parallel()
	return another(t, opts)
}

// another is start for a test that has a sandbox already.
func another(t *testing.T, opts sandbox.Options) cluster {
	t.Helper()
	c := cluster{Sandbox: sandbox.Start(t, opts), t: t}
	kinds := runtime.NewScheme()
	c.must(v1.AddToScheme(kinds))
	var err error
	c.ours, err = client.New(c.Config, client.Options{Scheme: kinds})
	c.must(err)
	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate)
	return c
}

func (c cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// sh runs a command line as typed, and returns its standard output.
func (c cluster) sh(format string, args ...any) string {
	c.t.Helper()
	out, err := c.Run(c.t.Context(), "sh", "-ec", fmt.Sprintf(format, args...))
	if err != nil {
		c.t.Fatalf("%v\n%s", err, out)
	}
	return strings.TrimSpace(out)
}

// refused runs a command line that must fail with all the given words.
func (c cluster) refused(line string, words ...string) {
	c.t.Helper()
	out, err := c.Run(c.t.Context(), "sh", "-ec", line)
	if err == nil {
		c.t.Fatalf("%s succeeded: %s", line, out)
	}
	_, stderr, _ := strings.Cut(err.Error(), "exit status")
	c.contains(stderr, words...)
}

func (c cluster) contains(text string, words ...string) {
	c.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			c.t.Fatalf("%q is missing from: %s", word, text)
		}
	}
}

func (c cluster) equal(what, got, want string) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("%s:\n got: %s\nwant: %s", what, got, want)
	}
}

// eventually waits until check returns no error. One that is costly, as it starts a binary, is repeated ever less often.
func (c cluster) eventually(check func(context.Context) error) {
	c.t.Helper()
	for begun := time.Now(); ; {
		tried := time.Now()
		err := check(c.t.Context())
		if err == nil {
			return
		} else if time.Since(begun) > patience || c.t.Context().Err() != nil {
			c.t.Fatal(err)
		}
		time.Sleep(max(200*time.Millisecond, min(10*time.Since(tried), time.Since(begun)/2, 2*time.Second)))
	}
}

// awaitOutput waits until a command line prints want.
func (c cluster) awaitOutput(want, line string) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		out, err := c.Run(ctx, "sh", "-ec", line)
		if err == nil && strings.TrimSpace(out) != want {
			err = fmt.Errorf("%s prints %q, want %q", line, out, want)
		}
		return err
	})
}

func matches(conditions []metav1.Condition, reason string, words []string) error {
	outcome := report.Of(conditions)
	if outcome.Reason != reason || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(outcome.Message, w) }) {
		return fmt.Errorf("status is %+v, want %s with %q", outcome, reason, words)
	}
	return nil
}

// awaitPermission waits until RBAC has seen a binding.
func (c cluster) awaitPermission(user, to string) {
	c.t.Helper()
	c.awaitOutput("yes", "kubectl auth can-i "+to+" --as "+user)
}

// awaitStartUp waits for the two writes that a new updater makes after it has become Idle.
func (c cluster) awaitStartUp() {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		u := &v1.ShturvalUpdate{}
		stored, err := c.Client.CoreV1().ConfigMaps(v1.Namespace).Get(ctx, record.Name, metav1.GetOptions{})
		if err = errors.Join(err, c.ours.Get(ctx, singleton, u)); err == nil && (u.Status.Health == nil || !strings.Contains(stored.Data["progress"], "nodeRelease")) {
			err = fmt.Errorf("the updater is still starting, with the health %v and the record %v", u.Status.Health, stored.Data)
		}
		return err
	})
}

// awaitUpdate waits for the controller's answer to the present spec.
func (c cluster) awaitUpdate(phase v1.Phase, reason string, words ...string) *v1.ShturvalUpdate {
	c.t.Helper()
	var u *v1.ShturvalUpdate
	c.eventually(func(ctx context.Context) error {
		u = &v1.ShturvalUpdate{}
		if err := c.ours.Get(ctx, singleton, u); err != nil {
			return err
		}
		if u.Status.ObservedGeneration != u.Generation || u.Status.Phase != phase {
			return fmt.Errorf("generation %d has the status %+v, want %s", u.Generation, u.Status, phase)
		}
		return matches(u.Status.Conditions, reason, words)
	})
	return u
}

func (c cluster) awaitChannel(reason string, words ...string) *v1.ShturvalUpdateChannel {
	c.t.Helper()
	var ch *v1.ShturvalUpdateChannel
	c.eventually(func(ctx context.Context) error {
		ch = &v1.ShturvalUpdateChannel{}
		if err := c.ours.Get(ctx, singleton, ch); err != nil {
			return err
		}
		if _, asked := ch.Labels["example"]; asked || ch.Status.ObservedGeneration != ch.Generation {
			return fmt.Errorf("the channel has not answered: %+v", ch)
		}
		return matches(ch.Status.Conditions, reason, words)
	})
	return ch
}

func (c cluster) load(versions ...string) {
	c.t.Helper()
	c.must(c.Load(c.t.Context(), versions...))
}

// publish builds a release of the test's own and loads it.
func (c cluster) publish(r samples.Release) {
	c.t.Helper()
	file, err := c.Samples.BuildRelease(c.t.Context(), c.t.TempDir(), r)
	c.must(err)
	c.must(c.LoadFile(c.t.Context(), file))
}

// label types the documented command, which does nothing while the label is still there.
func (c cluster) label() {
	c.t.Helper()
	c.equal("kubectl label", c.sh("%s", sandbox.RefreshCommand), "shturvalupdatechannel.update.shturval.dev/shturval-update labeled")
}

func patchCommand(kind, spec string) string {
	return fmt.Sprintf(`kubectl -n shturval-update-system patch %s shturval-update --type merge -p '{"spec":%s}'`, kind, spec)
}

func versionCommand(version string) string {
	return patchCommand("ShturvalUpdate", fmt.Sprintf(`{"version":%q}`, version))
}

func (c cluster) patchUpdate(spec string) {
	c.t.Helper()
	c.sh("%s", patchCommand("ShturvalUpdate", spec))
}

func (c cluster) patchChannel(spec string) {
	c.t.Helper()
	c.sh("%s", patchCommand("ShturvalUpdateChannel", spec))
}

func (c cluster) ask(version string) {
	c.t.Helper()
	c.sh("%s", versionCommand(version))
}

// recreate replaces the ShturvalUpdate with a new object, which has no status for the API server's rule to read.
func (c cluster) recreate(version string) {
	c.t.Helper()
	c.sh(`kubectl replace --force -f - <<EOF
{"apiVersion": "update.shturval.dev/v1", "kind": "ShturvalUpdate",
 "metadata": {"name": "shturval-update", "namespace": "shturval-update-system"},
 "spec": {"version": %q, "nodes": {"soak": "1s"}}}
EOF`, version)
}

func (c cluster) startOperation(node, reason string) {
	c.t.Helper()
	c.sh(`kubectl create -f - <<EOF
{"apiVersion": "update.shturval.dev/v1", "kind": "ShturvalNodeOperation", "metadata": {"name": %q, "namespace": "shturval-update-system"},
 "spec": {"nodeName": %[1]q, "nodeUID": "$(kubectl get node %[1]s -o jsonpath='{.metadata.uid}')", "reason": %q}}
EOF`, node, reason)
}

// nodes gives each node as NAME=VERSION, with a "!" if it is cordoned.
func (c cluster) nodes() string {
	c.t.Helper()
	list, err := c.Client.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
	c.must(err)
	var nodes []string
	for _, n := range list.Items {
		nodes = append(nodes, n.Name+"="+n.Status.NodeInfo.KubeletVersion+cordonMark(n))
	}
	return strings.Join(nodes, " ")
}

func cordonMark(n corev1.Node) string {
	if n.Spec.Unschedulable {
		return "!"
	}
	return ""
}

// releases gives each Helm release as NAME=CHART/REVISION/STATUS.
func (c cluster) releases() string {
	c.t.Helper()
	var list []struct{ Name, Chart, Revision, Status string }
	c.must(json.Unmarshal([]byte(c.sh("helm list --all-namespaces -o json")), &list))
	var releases []string
	for _, r := range list {
		releases = append(releases, fmt.Sprintf("%s=%s/%s/%s", r.Name, r.Chart, r.Revision, r.Status))
	}
	return strings.Join(releases, " ")
}

// work gives the host tasks that change a node, in order, as ACTION:NODE.
func (c cluster) work() string {
	var tasks []string
	for _, task := range c.HostTasks() {
		if task.Action != hosttask.Prepare && task.Action != hosttask.Snapshot {
			tasks = append(tasks, string(task.Action)+":"+task.Node)
		}
	}
	return strings.Join(tasks, " ")
}

func (c cluster) awaitNoLeftovers() {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		var operations v1.ShturvalNodeOperationList
		pods, podsErr := c.Client.CoreV1().Pods(v1.Namespace).List(ctx, metav1.ListOptions{LabelSelector: nodepod.ActionLabel})
		nodes, nodesErr := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		err := errors.Join(podsErr, nodesErr, c.ours.List(ctx, &operations))
		if err != nil {
			return err
		}
		for _, op := range operations.Items {
			err = errors.Join(err, fmt.Errorf("the operation of %s is left in %s", op.Name, op.Status.Step))
		}
		for _, pod := range pods.Items {
			err = errors.Join(err, fmt.Errorf("pod %s is left", pod.Name))
		}
		for _, n := range nodes.Items {
			if n.ManagedFields = nil; strings.Contains(n.String(), "shturval.dev") {
				err = errors.Join(err, fmt.Errorf("node %s is left with %v, %v and %v", n.Name, n.Labels, n.Annotations, n.Spec.Taints))
			}
		}
		return err
	})
	c.equal("isolated pods", c.sh(isolatedPods), "0")
}

func stages(u *v1.ShturvalUpdate) string {
	var stages []string
	for _, s := range u.Status.Stages {
		stages = append(stages, fmt.Sprintf("%s=%s", s.Name, s.State))
	}
	return strings.Join(stages, " ")
}

// history is oldest first, as FROM>VERSION:RESULT.
func history(u *v1.ShturvalUpdate) string {
	var hops []string
	for _, h := range slices.Backward(u.Status.History) {
		hops = append(hops, fmt.Sprintf("%s>%s:%s", h.From, h.Version, h.Result))
	}
	return strings.Join(hops, " ")
}

// versionMap writes a map that follows the samples' own.
func versionMap(revision int, more ...string) string {
	return fmt.Sprintf(`{apiVersion: update.shturval.dev/v1, kind: VersionMap, channel: stable, revision: %d, releases: [
  {version: 2.14.0, kubernetes: 1.33.4},
  {version: 2.15.0, kubernetes: 1.34.3, from: ">=2.14.0 <2.15.0"},
  %s]}`, revision, strings.Join(more, ",\n  "))
}

// emptyRelease is the file of a release that changes nothing.
const emptyRelease = "{apiVersion: update.shturval.dev/v1, kind: Release, version: '{{ .Version }}', versionMap: versions.yaml}"
