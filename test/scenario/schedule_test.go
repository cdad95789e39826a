package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/controllers/cycle"
	"github.com/shturval-updater/shturval-updater/controllers/nodeoperation"
	"github.com/shturval-updater/shturval-updater/controllers/nodepool"
	"github.com/shturval-updater/shturval-updater/controllers/repair"
	"github.com/shturval-updater/shturval-updater/controllers/update"
	"github.com/shturval-updater/shturval-updater/controllers/updatechannel"
	"github.com/shturval-updater/shturval-updater/controllers/updateschedule"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// settableClock runs at the usual pace from whatever time it is set to.
type settableClock struct{ offset atomic.Int64 }

func (c *settableClock) Now() time.Time                  { return time.Now().Add(time.Duration(c.offset.Load())) }
func (c *settableClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c *settableClock) set(t time.Time)                 { c.offset.Store(int64(time.Until(t))) }

// runControllers runs the controllers in this process, on a clock of the test's, until the result is called.
func (c cluster) runControllers(clock *settableClock) (stop func()) {
	c.t.Helper()
	ctx, cancel := context.WithCancel(c.t.Context())
	self := manager.Self{Pod: "in-process", HelmRelease: v1.Name, Version: samples.Baseline, Image: c.Mirror + "/shturval/updater:" + samples.Baseline}
	m, err := manager.New(ctx, c.Config, self, manager.Addresses{})
	c.must(err)
	m.Clock = clock
	c.must(errors.Join(updatechannel.Setup(m), updateschedule.Setup(m), update.Setup(m), nodeoperation.Setup(m), nodepool.Setup(m), cycle.Setup(m), repair.Setup(m)))
	ended := make(chan error, 1)
	go func() { ended <- m.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			c.t.Error(err)
		}
	})
	c.t.Cleanup(stop)
	return stop
}

const pinnedDatabase = `kubectl create -f - <<EOF
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "database"}, "spec": {"selector": {"matchLabels": {"app": "database"}},
 "template": {"metadata": {"labels": {"app": "database"}},
  "spec": {"nodeSelector": {"kubernetes.io/hostname": "%s"}, "containers": [{"name": "db", "image": "$MIRROR/samples/web:2.14.0"}]}}}}
EOF
kubectl create pdb database --selector app=database --min-available 1; kubectl rollout status deployment database`

func (c cluster) awaitHostPod(action hosttask.Action, node string) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		pods, err := c.Client.CoreV1().Pods(v1.Namespace).List(ctx, metav1.ListOptions{LabelSelector: nodepod.ActionLabel + "=" + string(action), FieldSelector: "spec.nodeName=" + node})
		if err == nil && (len(pods.Items) != 1 || pods.Items[0].Status.Phase != corev1.PodRunning) {
			err = fmt.Errorf("of the %d pods for %s on %s, not just one is running", len(pods.Items), action, node)
		}
		return err
	})
}

func (c cluster) setReady(node string, ready bool) {
	c.t.Helper()
	c.must(c.SetReady(c.t.Context(), node, ready))
	c.sh("kubectl wait node/%s --for condition=Ready=%t", node, ready)
}

func TestScheduledUpdateKeepsToItsWindows(t *testing.T) {
	// Pods are dated by the API server's clock, which does not jump.
	c := start(t, sandbox.Options{Workers: 3, UpdaterArgs: []string{"--set", "update.nodes.timeout=1000h"}})
	c.sh("kubectl -n shturval-update-system scale deployment shturval-update --replicas 0; kubectl -n web delete pdb web")
	c.sh(pinnedDatabase, "worker-1")
	c.setReady("worker-3", false)
	c.patchUpdate(`{"version":"2.14.0","waive":[{"check":"Drains","version":"2.15.0"},{"check":"NodesReady","version":"2.15.0"}]}`)
	c.publish(samples.Release{Version: "2.15.0", ReleaseYAML: samples.KubernetesOnly})
	clock, current := &settableClock{}, c.faults()
	tomorrow := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1)
	window := func(day int) time.Time { return tomorrow.AddDate(0, 0, day).Add(20 * time.Hour) }
	const length = 4 * time.Hour
	clock.set(window(0).Add(-2 * time.Hour))
	stop := c.runControllers(clock)
	c.awaitChannel(v1.ReasonUpdatesAvailable, "2.15.0")

	t.Log("A schedule for patches is open and leaves the minor alone. One for minors waits for 20:00.")
	c.contains(c.sh(`stm schedule add --cron "0 20 * * *"`), "Added schedule schedule-", "never close", "2.15.0 is a new minor version")
	c.contains(c.sh(`stm schedule add nightly --cron " 0  20 * * 1-7" --time-zone UTC --window 4h --allow-minor --min-release-age 1h`),
		"too new", schedule.Format(window(0)), schedule.Format(window(2).Add(length)))
	clock.set(window(0).Add(-30 * time.Minute))
	c.awaitOutput("2.15.0", "kubectl -n shturval-update-system get updateschedule nightly -o 'jsonpath={.status.wouldInstall}'")
	c.contains(c.sh("stm update plan 2.15.0"), "opens "+schedule.Format(window(0)), "schedule nightly would install 2.15.0", "Waived   Drains")
	c.equal("floor", c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate).Status.Floor, "2.14.0")

	t.Log("The window closes during a drain, which is called off.")
	clock.set(window(0))
	u := c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "Draining node worker-1", "database")
	c.equal("target", u.Status.Target.Version+" "+u.Status.Target.Schedule+" "+u.Spec.Version, "2.15.0 nightly 2.14.0")
	c.refused("stm schedule delete nightly", "the update to 2.15.0 runs under this schedule")
	c.refused("kubectl -n shturval-update-system delete updateschedule nightly", "ValidatingAdmissionPolicy")
	clock.set(window(0).Add(length))
	c.awaitUpdate(v1.PhasePaused, v1.ReasonWindowClosed, "it goes on at "+schedule.Format(window(1)), "every control plane and 1 of 4 kubelets are on 1.34.3")
	c.awaitNoLeftovers()
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.33.4 worker-2=v1.33.4 worker-3=v1.33.4")

	t.Log("An updater that starts in the middle of the next window goes on. That one closes while a host is being changed.")
	stop()
	hold := make(chan struct{})
	current.Store(&fault{"worker-1", hosttask.Kubelet, sandbox.Outcome{Hold: hold}})
	c.sh("kubectl delete pdb database")
	clock.set(window(1).Add(time.Hour))
	c.runControllers(clock)
	c.awaitHostPod(hosttask.Kubelet, "worker-1")
	clock.set(window(1).Add(length))
	c.awaitUpdate(v1.PhasePaused, v1.ReasonWindowClosed, "The work on node worker-1 is being finished")
	close(hold)
	c.awaitUpdate(v1.PhasePaused, v1.ReasonWindowClosed, "2 of 4 kubelets")
	c.awaitNoLeftovers()
	c.equal("nodes", c.nodes(), "control-plane-1=v1.34.3 worker-1=v1.34.3 worker-2=v1.33.4 worker-3=v1.33.4")

	t.Log("It can be told to go on unscheduled, and that can be taken back.")
	c.sh("kubectl delete deployment database")
	c.sh(pinnedDatabase, "worker-2")
	c.awaitOutput("Running", "kubectl get pods --field-selector spec.nodeName=worker-2 -o 'jsonpath={..phase}'")
	c.sh("stm update resume")
	c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "Draining node worker-2")
	c.patchUpdate(`{"ignoreWindowFor":null}`)
	c.awaitUpdate(v1.PhasePaused, v1.ReasonWindowClosed)
	c.awaitNoLeftovers()

	t.Log("It finishes in the next window, without the node that was down.")
	c.sh("kubectl delete pdb database")
	clock.set(window(2))
	u = c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate, "2.15.0")
	c.equal("work on hosts", c.work(), "control-plane:control-plane-1 kubelet:control-plane-1 kubelet:worker-1 kubelet:worker-2")
	c.contains(u.Status.Stages[3].Message, "left out by a waiver: worker-3")
	c.equal("history", history(u), "2.14.0>2.15.0:Completed")
	c.awaitOutput("Deleted schedule nightly.", "stm schedule delete nightly")
	if list := c.sh("stm schedule list"); strings.Contains(list, "nightly") || !strings.Contains(list, "0 20 * * *") {
		t.Errorf("the schedules are:\n%s", list)
	}
}
