package pullcheck

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// visited is a Keeper whose visits take a second, and end as its answers say.
type visited struct {
	*Keeper
	mu         sync.Mutex
	answers    map[string]result
	log        []string
	open, most int
}

func newVisited(t *testing.T) *visited {
	v := &visited{}
	v.Keeper = &Keeper{wake: func() {}, tidy: func(context.Context) {}, slots: semaphore.NewWeighted(atOnce)}
	v.visit = func(_ context.Context, _ Duty, n kubeadm.Node, names Names, prove bool) verdict {
		v.mu.Lock()
		v.log, v.open, v.most = append(v.log, fmt.Sprint(n.Name, names.registries(), prove)), v.open+1, max(v.most, v.open+1)
		v.mu.Unlock()
		time.Sleep(time.Second)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.open--
		if answer, given := v.answers[n.Name]; given {
			return verdict{result: answer, message: "cause", remedy: "remedy"}
		}
		return verdict{result: pulled}
	}
	t.Cleanup(v.Stop)
	return v
}

// tend returns the progress, and the visits that it has started, once they have ended.
func (v *visited) tend(d Duty) (Progress, string) {
	v.Tend(d)
	p := v.Progress(d)
	time.Sleep(2 * time.Second)
	v.mu.Lock()
	defer v.mu.Unlock()
	log := slices.Sorted(slices.Values(v.log))
	v.log = nil
	return p, strings.Join(log, ", ")
}

func readyNode(name, annotation string) kubeadm.Node {
	return kubeadm.Node{Name: name, UID: types.UID(name), Platform: "linux/amd64", Ready: true, Annotations: map[string]string{v1.RedirectsAnnotation: annotation}}
}

func dutyOf(nodes ...kubeadm.Node) Duty {
	return Duty{Names: Names{"ghcr.io": "", "quay.io": "quay.io/a:1"}, Nodes: nodes, Owner: &v1.ShturvalUpdate{}, Prove: func(kubeadm.Node) bool { return true }}
}

func TestWhichNodesGetRedirects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dead, young, windows := readyNode("dead", ""), readyNode("young", ""), readyNode("windows", "")
		dead.Ready, dead.Silent, young.Ready, windows.Platform = false, true, false, "windows/amd64"
		d := dutyOf(dead, young, windows, readyNode("done", "ghcr.io,quay.io=proved"), readyNode("unproved", "ghcr.io, quay.io"), readyNode("new", ""))
		k := newVisited(t)
		if p, log := k.tend(d); p.Waiting != 2 || p.Total != 5 || log != "new[ghcr.io quay.io] true, unproved[quay.io] true, young[ghcr.io quay.io] false" {
			t.Errorf("at first: %+v after the visits %s", p, log)
		}
		if p, log := k.tend(d); p.Waiting != 0 || !slices.Equal(p.LeftOut, []string{"dead"}) || log != "" {
			t.Errorf("then, with the annotations not yet in the cache: %+v after the visits %s", p, log)
		}
		d.Nodes[0], d.Prove = readyNode("dead", ""), nil
		if _, log := k.tend(Duty{Names: d.Names, Nodes: d.Nodes[:1], Owner: d.Owner}); log != "dead[ghcr.io quay.io] false" {
			t.Errorf("a node that is back gets the visits %q", log)
		}
	})
}

func TestWhatIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, d := newVisited(t), dutyOf(readyNode("fails", ""), readyNode("refuses", ""), readyNode("odd", ""))
		k.answers = map[string]result{"fails": failed, "refuses": refused, "odd": slow}
		k.tend(d)
		if p, log := k.tend(d); p.Waiting != 0 || len(p.Failed) != 1 || p.Failure != "cause; remedy" || len(p.Unsure) != 2 || log != "" {
			t.Errorf("at once: %+v after the visits %s", p, log)
		}
		var log string
		for range 10 {
			time.Sleep(lastRetry)
			_, log = k.tend(d)
		}
		if log != "fails[ghcr.io quay.io] true" {
			t.Errorf("after an hour the visits are %s", log)
		}
		d.Owner.Generation++
		if _, log := k.tend(d); strings.Count(log, "true") != 3 {
			t.Errorf("after a change of the spec the visits are %s", log)
		}
	})
}

func TestALargeClusterIsVisitedInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, d := newVisited(t), dutyOf()
		for i := range 5000 {
			d.Nodes = append(d.Nodes, readyNode(fmt.Sprint(i), ""))
		}
		k.Tend(d)
		time.Sleep(10500 * time.Millisecond)
		k.Tend(d)
		if p := k.Progress(d); p.Waiting != 4500 {
			t.Errorf("after ten turns %d nodes wait", p.Waiting)
		}
		k.Stop()
		time.Sleep(time.Hour)
		synctest.Wait()
		if len(k.log) != 550 || k.most != atOnce {
			t.Errorf("%d visits were begun before the stop, up to %d at once", len(k.log), k.most)
		}
	})
}
