package record_test

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, c client.Client) *record.Record {
	t.Helper()
	r, err := record.Load(t.Context(), c)
	ok(t, err)
	return r
}

func wantUnknown(t *testing.T, c client.Client, words string) {
	t.Helper()
	_, err := record.Load(t.Context(), c)
	if p, ok := errors.AsType[*report.Problem](err); !ok || p.Reason != v1.ReasonInstalledVersionUnknown || !strings.Contains(p.Message, words) {
		t.Errorf("got error %v, want an unknown version with %q", err, words)
	}
}

func TestStore(t *testing.T) {
	ctx := t.Context()
	c, err := client.New(sandbox.StartAPIServer(t).Config, client.Options{})
	ok(t, err)
	ok(t, c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}))
	wantUnknown(t, c, "platformVersion")

	saved := updatingNodes()
	ok(t, saved.Save(ctx, c))
	stale := load(t, c)
	if describe(stale) != describe(saved) || !stale.UpdatingNodes(v1.StepPending) || !equality.Semantic.DeepEqual(stale.History, saved.History) {
		t.Errorf("loaded %+v, want %+v", stale, saved)
	}
	if err := (&record.Record{Current: "2.13.0"}).Save(ctx, c); !apierrors.IsAlreadyExists(err) {
		t.Errorf("a new record over the stored one: got error %v", err)
	}

	saved.Complete(now)
	ok(t, saved.Save(ctx, c))
	ok(t, stale.Save(ctx, c)) // Unchanged, so it sends nothing that could conflict.
	stale.Stopped = true
	if err := stale.Save(ctx, c); !apierrors.IsConflict(err) || load(t, c).Current != "2.15.0" {
		t.Errorf("a stale record: got error %v, and the version %s", err, load(t, c).Current)
	}

	edit := func(data map[string]string) {
		ok(t, c.Update(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: record.Name}, Data: data}))
	}
	edit(map[string]string{"currentVersion": "v2.14.1", "progress": `{"fieldOfALaterUpdater":1}`})
	if got := load(t, c).Current; got != "2.14.1" {
		t.Errorf("a version corrected by hand reads as %s", got)
	}
	edit(map[string]string{"currentVersion": "2.16.0", "progress": `{"history":[{"version":"2.15.0","result":"Unfinished"}]}`})
	if got := load(t, c).Floor(); got != "2.16.0" {
		t.Errorf("with a version that was corrected past the running hop, the floor is %s", got)
	}
	edit(map[string]string{"currentVersion": "2.14"})
	wantUnknown(t, c, "bad currentVersion")
	edit(map[string]string{"currentVersion": "2.14.0", "progress": "{"})
	wantUnknown(t, c, "damaged progress")
}
