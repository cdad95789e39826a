package pullcheck

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

const firstRetry, lastRetry = 10 * time.Second, 5 * time.Minute

// Duty is the redirects that nodes should have.
type Duty struct {
	Names      Names
	Redirector Redirector
	Nodes      []kubeadm.Node
	// Prove picks the nodes that must also pull under the names. It may be nil.
	Prove func(kubeadm.Node) bool
	// Owner takes the pods with it. A change of its spec has every node tried again at once.
	Owner *v1.ShturvalUpdate
}

// Progress is how far the nodes are with a Duty.
type Progress struct {
	// Waiting counts the Ready nodes that have yet to answer, of Total.
	Waiting, Total int
	// Delay is an error of the API server's that one of them is waiting out.
	Delay string
	// Failed names the nodes that cannot pull under a name that they must prove. Failure has the first one's cause and remedy.
	Failed  []string
	Failure string
	// LeftOut names the nodes that are not Ready and still lack something, and Unsure those where a pod that nothing waits for has failed.
	LeftOut, Unsure []string
	// Doubt is the cause on the first that is Unsure.
	Doubt string
}

// Keeper gives nodes their redirects, beside a reconciler that must not wait. What is done stands in the nodes' annotations.
type Keeper struct {
	visit func(ctx context.Context, d Duty, n kubeadm.Node, names Names, prove bool) verdict
	tidy  func(context.Context)
	wake  func()
	slots *semaphore.Weighted

	mu sync.Mutex
	// duty tells which Duty the visits belong to. They end with ctx.
	duty   string
	visits map[visitKey]*visit
	ctx    context.Context
	cancel context.CancelFunc
}

type visitKey struct {
	node  types.UID
	prove bool
}

// visit is the work on one node. Its verdict is that of the latest try that has ended.
type visit struct {
	verdict
	// due is true once a failure may be tried again.
	due     bool
	backoff time.Duration
}

// NewKeeper returns a Keeper that calls wake when there is new progress, or work for Tend.
func NewKeeper(c kubernetes.Interface, wake func()) *Keeper {
	var once sync.Once
	return &Keeper{
		wake: wake, slots: semaphore.NewWeighted(atOnce),
		tidy: func(ctx context.Context) { once.Do(func() { runner{client: c, maker: byKeeper}.removeLeftovers(ctx) }) },
		visit: func(ctx context.Context, d Duty, n kubeadm.Node, names Names, prove bool) verdict {
			return runner{c, byKeeper, d.Owner}.visit(ctx, d.Redirector, n, names, prove)
		},
	}
}

// Stop calls off the work. The next Tend takes it up again.
func (k *Keeper) Stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.begin("")
}

func (k *Keeper) begin(duty string) {
	if k.cancel != nil {
		k.cancel()
	}
	k.duty, k.visits = duty, map[visitKey]*visit{}
	k.ctx, k.cancel = context.WithCancel(context.Background())
}

func (d Duty) identity() string {
	ch := d.Redirector.Channel
	return fmt.Sprint(d.Names, ch.Repository, ch.PlainHTTP, ch.PullSecret, d.Owner.UID, d.Owner.Generation)
}

// eachLack visits the nodes that lack a redirect or its proof, and counts all that need them.
func (d Duty) eachLack(visit func(kubeadm.Node, visitKey, Names)) (total int) {
	for _, n := range d.Nodes {
		if strings.HasPrefix(n.Platform, "linux/") {
			total++
			key := visitKey{n.UID, n.Ready && d.Prove != nil && d.Prove(n)}
			if names := standingOf(n).lacks(d.Names, key.prove); len(names) > 0 {
				visit(n, key, names)
			}
		}
	}
	return total
}

// Tend starts the work that is due. A node whose kubelet does not answer gets no pod until it is back.
func (k *Keeper) Tend(d Duty) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if d.identity() != k.duty {
		k.begin(d.identity())
	}
	d.Owner, d.Names = d.Owner.DeepCopy(), maps.Clone(d.Names)
	d.eachLack(func(n kubeadm.Node, key visitKey, names Names) {
		if k.visits[key] == nil {
			k.visits[key] = &visit{due: true}
		}
		if v := k.visits[key]; v.due && !n.Silent {
			k.start(v, func(ctx context.Context) verdict { return k.visit(ctx, d, n, names, key.prove) })
		}
	})
}

// Progress returns what is known of a duty.
func (k *Keeper) Progress(d Duty) (p Progress) {
	k.mu.Lock()
	defer k.mu.Unlock()
	current := d.identity() == k.duty
	p.Total = d.eachLack(func(n kubeadm.Node, key visitKey, _ Names) {
		var known verdict
		if v := k.visits[key]; current && v != nil {
			known = v.verdict
		}
		p.count(n, known)
	})
	return p
}

func (p *Progress) count(n kubeadm.Node, v verdict) {
	switch {
	case v.result == pulled:
	case !n.Ready:
		p.LeftOut = append(p.LeftOut, n.Name)
	case v.result == untried:
		p.Waiting, p.Delay = p.Waiting+1, cmp.Or(p.Delay, v.message)
	case v.result == failed:
		p.Failed = append(p.Failed, n.Name)
		p.Failure = cmp.Or(p.Failure, v.message+"; "+v.remedy)
	default:
		p.Unsure = append(p.Unsure, n.Name)
		p.Doubt = cmp.Or(p.Doubt, v.message)
	}
}

func (k *Keeper) start(v *visit, try func(context.Context) verdict) {
	v.due = false
	ctx := k.ctx
	go func() {
		if k.slots.Acquire(ctx, 1) != nil {
			return
		}
		k.tidy(ctx)
		result := try(ctx)
		k.slots.Release(1)
		k.change(func() { v.verdict, v.backoff = result, min(max(2*v.backoff, firstRetry), lastRetry) })
		// Admission would give the same answer again, and so in the end does a host on which the pod cannot work.
		if result.result == pulled || result.result == refused || result.result == slow && v.backoff == lastRetry {
			return
		}
		if parallel.Sleep(ctx, v.backoff) == nil {
			k.change(func() { v.due = true })
		}
	}()
}

func (k *Keeper) change(edit func()) {
	k.mu.Lock()
	edit()
	k.mu.Unlock()
	k.wake()
}

// visit adds a node's redirects, proves them if it is asked to, and notes that on the Node.
// Only a pull that must be proved makes it fail. Other trouble is slow or refused.
func (r runner) visit(ctx context.Context, by Redirector, n kubeadm.Node, names Names, prove bool) verdict {
	added := r.redirect(ctx, n, by, names, false)
	v, now := verdict{node: n, result: added.result, message: added.message}, standingOf(n)
	if added.result == untried {
		return v
	}
	if added.result == failed {
		v.result = slow
	}
	for registry := range names {
		if _, seen := now[registry]; !seen && added.result == pulled {
			now[registry] = false
		}
	}
	if needed := names.only(hasImage); prove && len(needed) > 0 {
		switch outcome, message, lacking := r.pullNames(ctx, n.Name, needed); outcome {
		case pulled:
			for registry := range needed {
				now[registry] = true
			}
		case failed:
			return verdict{node: n, result: failed, message: cannotPull(lacking, message), remedy: added.remedy(n, lacking, by.Channel.Repository)}
		case slow:
			return verdict{node: n, result: failed, message: message, remedy: "a download that is under way goes on at the next try"}
		case untried, refused:
			v.result, v.message = outcome, message
		}
	}
	if err := r.annotate(ctx, n, now); err != nil {
		return verdict{node: n, message: err.Error()}
	}
	return v
}

func (r runner) annotate(ctx context.Context, n kubeadm.Node, now standing) error {
	if now.String() == standingOf(n).String() {
		return nil
	}
	// The UID keeps the note off a new node with the same name.
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {UID: n.UID, Annotations: map[string]string{v1.RedirectsAnnotation: now.String()}}})
	if err == nil {
		_, err = r.client.CoreV1().Nodes().Patch(ctx, n.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
