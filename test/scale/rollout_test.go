package scale

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/sandbox/kubelet"
)

const target = "2.15.0"

// rollout is the workers' part of an update. A worker starts with its cordon, and ends when that is lifted.
type rollout struct {
	places int
	// work is each worker's simulated time, in the order of their names.
	work []time.Duration

	mu            sync.Mutex
	starts, ends  []time.Time
	answers       []time.Duration
	mostOut       int
	atFirstWorker usage
	largest       map[string]int
}

func (c *cluster) update() *rollout {
	ctx := c.b.Context()
	r, random, work := &rollout{places: (c.workers + 9) / 10, largest: map[string]int{}}, rand.New(rand.NewPCG(1, 1)), map[string]time.Duration{}
	for i := range c.workers {
		work[workerName(i)] = time.Duration((0.5 + random.Float64()) * float64(*nodeTime))
		r.work = append(r.work, work[workerName(i)]+kubelet.KubeletRestart+soak)
	}
	var watching sync.Once
	c.OnHostTask(func(node string, task hosttask.Task) sandbox.Outcome {
		if task.Action == hosttask.Kubelet {
			// The API server has had its restart.
			watching.Do(func() { c.watchCordons(ctx, r) })
			time.Sleep(work[node])
		}
		return sandbox.Outcome{}
	})
	file, err := c.Samples.BuildRelease(ctx, c.b.TempDir(), samples.Release{Version: target, ReleaseYAML: samples.KubernetesOnly})
	must(c.b, err)
	must(c.b, c.LoadFile(ctx, file))
	c.run("stm", "update", "refresh")
	c.run("kubectl", "--namespace", v1.Namespace, "patch", "shturvalupdate", v1.Name, "--type", "merge", "--patch", `{"spec":{"version":"`+target+`"}}`)
	c.follow(ctx, r)
	if len(r.starts) != c.workers || len(r.ends) != c.workers {
		c.b.Fatalf("%d workers were cordoned, and %d have returned", len(r.starts), len(r.ends))
	}
	return r
}

func (c *cluster) watchCordons(ctx context.Context, r *rollout) {
	nodes, selector := c.Client.CoreV1().Nodes(), labels.FormatLabels(inPool)
	list, err := nodes.List(ctx, metav1.ListOptions{Limit: 1})
	must(c.b, err)
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.FieldSelector = selector, "spec.unschedulable=true"
			return nodes.Watch(ctx, options)
		},
	})
	must(c.b, err)
	r.atFirstWorker = c.usage()
	go c.probe(ctx, r)
	go func() {
		for event := range changes.ResultChan() {
			r.mu.Lock()
			switch event.Type {
			case watch.Added:
				r.starts = append(r.starts, time.Now())
			case watch.Deleted:
				r.ends = append(r.ends, time.Now())
			}
			r.mostOut = max(r.mostOut, len(r.starts)-len(r.ends))
			r.mu.Unlock()
		}
	}()
}

var numbers = regexp.MustCompile(`(\d+ nodes at a time\. .*|node-)?\d+`)

// follow tells each new kind of message, and one each minute, until the update is done.
func (c *cluster) follow(ctx context.Context, r *rollout) {
	for last, told := "", time.Now(); ; time.Sleep(2 * time.Second) {
		u := &v1.ShturvalUpdate{}
		if c.size(ctx, r, v1.Name, u) != nil {
			continue
		}
		_ = c.size(ctx, r, "workers", &v1.ShturvalNodePool{})
		_ = c.size(ctx, r, record.Name, &corev1.ConfigMap{})
		_ = c.size(ctx, r, "shturval-update-admitted", &corev1.ConfigMap{})
		outcome := report.Of(u.Status.Conditions)
		if kind := outcome.Reason + numbers.ReplaceAllString(outcome.Message[:min(len(outcome.Message), 45)], ""); kind != last || time.Since(told) > time.Minute {
			c.say("%s: %.120s; %+v; peak %d MiB%s", u.Status.Phase, outcome.Message, u.Status.Nodes, c.usage().peak>>20, r.soFar())
			last, told = kind, time.Now()
		}
		if u.Status.Phase == v1.PhaseFailed {
			c.b.Fatal(outcome.Message)
		} else if u.Status.CurrentVersion == target {
			return
		}
	}
}

func (r *rollout) soFar() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.starts) <= r.places || len(r.starts)-r.places > len(r.ends) {
		return ""
	}
	delays := r.delays()
	return fmt.Sprintf("; delay: median %s, 99th percentile %s", percentile(delays, 50), percentile(delays, 99))
}

func (c *cluster) size(ctx context.Context, r *rollout, name string, object client.Object) error {
	if err := c.api.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: name}, object); err != nil {
		return err
	}
	object.SetManagedFields(nil)
	text, err := json.Marshal(object)
	r.largest[name] = max(r.largest[name], len(text))
	return err
}

func (r *rollout) took() time.Duration { return r.ends[len(r.ends)-1].Sub(r.starts[0]) }

// ideal gives each worker in turn the place that is free first, with no time lost.
func (r *rollout) ideal() time.Duration {
	busyUntil := make([]time.Duration, r.places)
	for _, work := range r.work {
		busyUntil[slices.Index(busyUntil, slices.Min(busyUntil))] += work
	}
	return slices.Max(busyUntil)
}

// delays pairs each end with the start that it has made room for.
func (r *rollout) delays() (sorted []time.Duration) {
	for i, start := range r.starts[r.places:] {
		sorted = append(sorted, start.Sub(r.ends[i]))
	}
	slices.Sort(sorted)
	return sorted
}

func percentile(sorted []time.Duration, p int) time.Duration {
	return sorted[(len(sorted)*p+99)/100-1].Round(time.Millisecond)
}
