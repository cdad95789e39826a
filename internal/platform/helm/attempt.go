package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
)

const (
	attemptPrefix = v1.Name + "-before."
	attemptKey    = "upgrade"
	// notesMark and noteMark set the notes apart in a revision's description, which "helm history" shows.
	notesMark, noteMark = ", with notes: ", " | "
)

// attempt is an upgrade that has begun, and that the cluster has not yet shown to be good. It lives in a ConfigMap,
// so that no retry takes what the first try has broken for broken before.
type attempt struct {
	// Revision is the first that it has made, or will make.
	Revision int                `json:"revision"`
	Before   readiness.Baseline `json:"before"`
	// Waived is true if Before.Down was taken under a waiver.
	Waived bool `json:"waived,omitempty"`
	// Notes are those on the release's own objects.
	Notes []string `json:"notes,omitempty"`
	// Down holds the first of the other workloads that have not come back in time. A repeated wait looks at them first.
	Down []readiness.Object `json:"down,omitempty"`
	// Counts holds, by object, the replicas that were to stay before a hook could scale or delete it.
	Counts map[string][]keptCount `json:"counts,omitempty"`
	// Platform is the version that has begun it.
	Platform string `json:"platform,omitempty"`
	// Removal is true if the release is to go.
	Removal bool `json:"removal,omitempty"`
	// Succession is true once predecessors are being removed for it, and Predecessors has a note on each.
	Succession   bool     `json:"succession,omitempty"`
	Predecessors []string `json:"predecessors,omitempty"`
}

func ownConfigMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: v1.Namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/name": v1.Name},
	}}
}

func attemptMap(name Name) *corev1.ConfigMap { return ownConfigMap(attemptPrefix + name.key()) }

// Begun names the releases that have an attempt on record.
func (c Client) Begun(ctx context.Context) (names []Name, err error) {
	list := metadataOf(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	if err := c.Kube.List(ctx, list, client.InNamespace(v1.Namespace), client.MatchingLabels(attemptMap(Name{}).Labels)); err != nil {
		return nil, fmt.Errorf("list the upgrades that have begun: %w", err)
	}
	for _, item := range list.Items {
		if key, is := strings.CutPrefix(item.Name, attemptPrefix); is {
			names = append(names, nameOfKey(key))
		}
	}
	return names, nil
}

// unfinished returns nil where no attempt is under way. A revision by somebody else, such as a rollback, has ended one.
func (s *session) unfinished(ctx context.Context, w Wanted) (*attempt, error) {
	if w.NoWait {
		return nil, nil
	}
	a, err := s.storedAttempt(ctx, s.name)
	if err != nil || a == nil || a.Removal {
		return nil, err
	}
	// A succession has changed the cluster before its first revision.
	if last := s.last(); (last == nil || !ours(last) || last.Version < a.Revision) && !a.Succession {
		return nil, nil
	}
	if !w.LeaveDownNodes || a.Waived {
		return a, nil
	}
	// Only once: a chart that takes nodes down must not be let on to the next ones by each retry.
	down, err := readiness.DownNodes(ctx, s.Kube)
	if err != nil {
		return nil, err
	}
	a.Before.Down, a.Waived = down, true
	return a, s.save(ctx, a)
}

func (c Client) storedAttempt(ctx context.Context, name Name) (*attempt, error) {
	a, stored := &attempt{}, attemptMap(name)
	if err := c.Kube.Get(ctx, client.ObjectKeyFromObject(stored), stored); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if err := json.Unmarshal([]byte(stored.Data[attemptKey]), a); err != nil {
		return nil, fmt.Errorf("ConfigMap %s/%s is damaged; delete it: %w", stored.Namespace, stored.Name, err)
	}
	return a, nil
}

// begin looks at what the old revision runs, and at what the new one will answer for.
func (s *session) begin(ctx context.Context, c *chart.Chart, w Wanted) (*attempt, error) {
	cluster, err := discover(ctx, s.Config)
	if err != nil {
		return nil, err
	}
	d, err := cluster.draft(ctx, c, s.history, w)
	if isUnread(err) {
		return nil, err
	}
	// Helm tells of a chart that does not render.
	old := &release.Release{Name: s.name.Name, Namespace: s.name.Namespace, Chart: &chart.Chart{}}
	if live := s.live(); live != nil {
		old = live
	}
	objects, err := objectsOf(old, deployHooks(old))
	if err != nil {
		return nil, err
	}
	a := &attempt{Revision: s.nextRevision(), Waived: w.LeaveDownNodes, Platform: w.Platform.Version}
	return s.record(ctx, a, w, footprint(old, slices.Concat(objects, d.applied(), d.crds)), d.objects, w.Timeout)
}

// record takes the baseline of a new attempt, and stores it. What is only starting gets up to the timeout.
func (s *session) record(ctx context.Context, a *attempt, w Wanted, runs operands.Release, objects []object, timeout time.Duration) (_ *attempt, err error) {
	if a.Before, err = readiness.Observe(ctx, s.Kube, runs, awaited(objects), timeout); err != nil {
		return nil, fmt.Errorf("look at what it runs: %w", err)
	}
	if err := s.noteBystanders(ctx, a, w); err != nil {
		return nil, err
	}
	return a, s.save(ctx, a)
}

func (s *session) save(ctx context.Context, a *attempt) error {
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	stored := attemptMap(s.name)
	stored.Data = map[string]string{attemptKey: string(data)}
	if err = s.Kube.Update(ctx, stored); err != nil && client.IgnoreNotFound(err) == nil {
		err = s.Kube.Create(ctx, stored)
	}
	if err != nil {
		return fmt.Errorf("write ConfigMap %s/%s: %w", stored.Namespace, stored.Name, err)
	}
	return nil
}

// finish waits for what the deployed revision causes to run, and ends the attempt. The notes go into the revision.
func (s *session) finish(ctx context.Context, a *attempt, w Wanted) ([]string, error) {
	last := s.last()
	objects, err := objectsOf(last, "")
	if err != nil {
		return nil, err
	}
	if err := s.waiter(a, w).StillDown(ctx, a.Down); err != nil {
		return nil, harmed(err)
	}
	ready := time.Now()
	notes, err := s.waiter(a, w).Operands(ctx, footprint(last, slices.Concat(objects, hookObjects(last))), awaited(objects))
	if err != nil {
		return nil, stillDown(err)
	}
	others, err := s.awaitBystanders(ctx, a, w, ready)
	if err != nil {
		return nil, err
	}
	if notes = slices.Concat(a.Predecessors, a.Notes, notes, others); len(notes) > 0 {
		if err := s.describe(last.Version, notes); err != nil {
			return nil, fmt.Errorf("add notes to revision %d: %w", last.Version, err)
		}
	}
	return notes, s.forget(ctx)
}

// describe reads the revision again, as a person may have superseded it during the wait.
func (s *session) describe(revision int, notes []string) error {
	now, err := s.open(s.name)
	if err != nil || !now.deployedByUs() || now.last().Version != revision {
		return err
	}
	last := now.last()
	description, _, _ := strings.Cut(last.Info.Description, notesMark)
	last.Info.Description = description + notesMark + strings.Join(notes, noteMark)
	return now.config.Releases.Update(last)
}

func (s *session) forget(ctx context.Context) error {
	return client.IgnoreNotFound(s.Kube.Delete(ctx, attemptMap(s.name)))
}

func notesOf(r *release.Release) []string {
	if _, notes, has := strings.Cut(r.Info.Description, notesMark); has {
		return strings.Split(notes, noteMark)
	}
	return nil
}
