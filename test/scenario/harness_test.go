package scenario

import (
	"context"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/test/faults"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

var (
	allFaults = flag.Bool("all-faults", false, "hit every write with each kind of fault, in place of a sample")
	faultSeed = flag.Uint64("fault-seed", 1, "chooses the sample of faults")
)

const (
	// stillness is how long a run may make no new write before it counts as over. An updater that is killed
	// while it moves to another node leaves its lease behind. If the API server is away just then, the new pod waits two minutes for that.
	stillness = 4 * time.Minute
	// mostWrites ends a run in which every repetition of a write looks new, and so goes wrong again.
	mostWrites = 800
)

type choice = func(write string) faults.Fault

func every(fault faults.Fault) choice { return func(string) faults.Fault { return fault } }

// sample hits one write in so many, by its name, so that a run can be repeated.
func sample(oneIn int) choice {
	return func(write string) faults.Fault {
		hash := fnv.New32a()
		fmt.Fprint(hash, *faultSeed, write)
		if i := int(hash.Sum32()>>8) % (oneIn * len(faults.Kinds)); i < len(faults.Kinds) {
			return faults.Kinds[i]
		}
		return faults.None
	}
}

// underFaults runs a story with a sample of faults, or else undisturbed and once for each kind.
func underFaults(t *testing.T, oneIn int, story func(*testing.T, choice) error) {
	t.Parallel()
	choices := map[string]choice{"sample": sample(oneIn)}
	if *allFaults {
		choices = map[string]choice{}
		for _, fault := range append([]faults.Fault{faults.None}, faults.Kinds...) {
			choices[string(fault)] = every(fault)
		}
	}
	for name, choose := range choices {
		t.Run(name, func(t *testing.T) {
			if err := story(t, choose); err != nil {
				t.Error(err)
			}
		})
	}
}

// harness is a cluster whose updater's writes go wrong, and which is checked after each of them.
type harness struct {
	cluster
	proxy *faults.Proxy
	api   client.Client
	// mostCordoned is the budget, and apps has the replicas of each Deployment that must keep its capacity.
	mostCordoned int
	apps         map[string]int

	mu       sync.Mutex
	versions map[string]string
	broken   error
	checks   int
}

// disturb restarts the updater behind the proxy. binary takes the place of the one in its image, unless it is empty.
func (h *harness) disturb(choose choice, binary string) {
	var err error
	h.api, err = client.New(h.Config, client.Options{})
	h.must(err)
	h.versions = map[string]string{}
	h.proxy, err = faults.Start(h.Config, faults.Options{Choose: choose, Kill: func() { h.KillUpdater() }, Applied: h.check})
	h.must(err)
	h.t.Cleanup(func() {
		all, hit := h.proxy.Writes()
		h.t.Logf("%d of %d distinct writes went wrong", len(hit), len(all))
		if h.proxy.Close(); h.checks == 0 {
			h.t.Error("the rules were never checked")
		}
		if h.t.Failed() {
			h.t.Log(strings.Join(hit, "\n"))
		}
	})
	h.OverrideUpdater(kubelet.Override{Binary: binary, Server: h.proxy.URL, CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.proxy.Certificate().Raw})})
	h.KillUpdater()
}

// check keeps the first rule that is broken. Only a restart of the API server excuses a failed read.
func (h *harness) check() {
	h.mu.Lock()
	defer h.mu.Unlock()
	var (
		ctx   = h.t.Context()
		nodes []kubeadm.Node
		pods  corev1.PodList
		rec   *record.Record
		errs  [3]error
	)
	serving := h.Undisturbed(func() {
		nodes, errs[0] = kubeadm.Nodes(ctx, h.api)
		rec, errs[1] = record.Load(ctx, h.api)
		errs[2] = h.api.List(ctx, &pods, client.HasLabels{"app"})
	})
	switch err := errors.Join(errs[:]...); {
	case h.broken != nil, err != nil && (!serving || ctx.Err() != nil):
	case err != nil:
		h.broken = fmt.Errorf("the rules cannot be checked: %w", err)
	default:
		h.checks++
		h.broken = errors.Join(h.rises("the installed version", rec.Current), h.rises("the floor", rec.Floor()), h.checkNodes(nodes), h.checkApps(pods.Items))
	}
}

func (h *harness) rises(what, version string) error {
	if before := h.versions[what]; kubeadm.Below(version, before) {
		return fmt.Errorf("%s has gone down from %s to %s", what, before, version)
	}
	h.versions[what] = version
	return nil
}

func (h *harness) checkNodes(nodes []kubeadm.Node) (err error) {
	var cordoned []string
	for _, n := range nodes {
		if n.Cordoned {
			cordoned = append(cordoned, n.Name)
		}
		err = errors.Join(err, h.rises("the kubelet of "+n.Name, n.Kubelet.String()))
		for _, other := range nodes {
			if server, runs := other.Pods["kube-apiserver"]; runs {
				if err = errors.Join(err, h.rises("the API server of "+other.Name, server.Version.String())); n.Ahead(server.Version.String()) {
					err = errors.Join(err, fmt.Errorf("the kubelet of %s is ahead of the API server of %s", n.Name, other.Name))
				}
			}
		}
	}
	if len(cordoned) > h.mostCordoned {
		err = errors.Join(err, fmt.Errorf("%v are cordoned at once", cordoned))
	}
	return err
}

func (h *harness) checkApps(pods []corev1.Pod) (err error) {
	serving := map[string]int{}
	for _, pod := range pods {
		ready := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
		if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, ready) {
			serving[pod.Labels["app"]]++
		}
	}
	for app, replicas := range h.apps {
		if serving[app] < replicas {
			err = errors.Join(err, fmt.Errorf("%s has %d ready pods of %d", app, serving[app], replicas))
		}
	}
	return err
}

// leftovers prints whatever the updater must not leave behind.
const leftovers = `kubectl -n shturval-update-system get shturvalnodeoperations -o name
kubectl -n shturval-update-system get pods -l 'app.kubernetes.io/component!=controller' -o name
kubectl get pods -A -l update.shturval.dev/isolated -o name
kubectl get nodes -o yaml | grep -e shturval.dev -e unschedulable || true
helm list -A --pending --uninstalling --failed -q`

// reach waits until read gives want. It gives up on a broken rule, and when the updater has long made no new write.
func (h *harness) reach(want string, read func() string) error {
	got, writes, moved := "", 0, time.Now()
	err := wait.PollUntilContextCancel(h.t.Context(), time.Second, true, func(ctx context.Context) (bool, error) {
		if all, _ := h.proxy.Writes(); len(all) > mostWrites {
			return false, fmt.Errorf("the run goes in circles, at\n%s", got)
		} else if len(all) > writes {
			writes, moved = len(all), time.Now()
		} else if time.Since(moved) > stillness {
			return false, fmt.Errorf("the run has ended in\n%s\nwant\n%s", got, want)
		}
		h.hurry(ctx)
		got = read()
		h.mu.Lock()
		defer h.mu.Unlock()
		return got == want, h.broken
	})
	return err
}

// prints looks at a command line's output, or at its failure.
func (h *harness) prints(line string) func() string {
	return func() string {
		out, err := h.Run(h.t.Context(), "sh", "-ec", line)
		if err != nil {
			return err.Error()
		}
		return strings.TrimSpace(out)
	}
}

// hurry cuts short the pause before a Helm release is tried again, which doubles up to 10 minutes. Any change of the spec does that.
func (h *harness) hurry(ctx context.Context) {
	u := &v1.ShturvalUpdate{}
	if h.ours.Get(ctx, singleton, u) != nil || u.Status.ObservedGeneration != u.Generation {
		return
	}
	if o := report.Of(u.Status.Conditions); o.Reason == v1.ReasonHelmFailed || strings.Contains(o.Message, "is tried again") {
		u.Spec.HelmTimeout = &metav1.Duration{Duration: u.Spec.HelmTimeout.Duration + time.Second}
		_ = h.ours.Update(ctx, u) // The next poll tries again.
	}
}

// status looks at the update without starting a binary.
func (h *harness) status() string {
	u := &v1.ShturvalUpdate{}
	if err := h.ours.Get(h.t.Context(), singleton, u); err != nil {
		return err.Error()
	}
	if outcome := report.Of(u.Status.Conditions); !outcome.IsReady() {
		return outcome.Reason + ": " + outcome.Message
	}
	return fmt.Sprint(u.Status.Phase, " ", u.Status.CurrentVersion, " ", history(u))
}
