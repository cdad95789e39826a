package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/barecluster"
)

const (
	done, refused, failed = http.StatusNoContent, http.StatusConflict, http.StatusUnprocessableEntity

	plan, planned = "plan?version=2.15.0", "planned=2.15.0"
	controls      = "manage?live=controls"
)

func TestActionsDoWhatTheirPreviewsSay(t *testing.T) {
	server := barecluster.Start(t)
	for name, test := range map[string]func(page){
		"an update that was to wait does not start":            page.startAfterResume,
		"nor does it overrule another request or a cancel":     page.startAfterRequest,
		"an update that is blocked is not left to start later": page.startBlocked,
		"a heartbeat refuses no update":                        page.startAfterHeartbeat,
		"a resume starts nothing unseen":                       page.resumeAfterRequest,
		"a resume lifts no window unseen":                      page.resumeAfterWindow,
		"a cancel ends only the update that it names":          page.cancelAnother,
		"a save undoes nobody's change":                        page.saveAfterEdit,
		"a save says that it resumes an update":                page.saveResumes,
		"a new schedule says that it starts an update":         page.addStarts,
		"a deletion says what its freeze has held back":        page.deleteFreeze,
		"a deletion drops no freeze unseen":                    page.deleteAfterEdit,
		"a cycle keeps to its numbers":                         page.cycleAfterChange,
	} {
		t.Run(name, func(t *testing.T) { test(openPage(t, server)) })
	}
}

// heartbeat writes a status that no preview rests on.
func (p page) heartbeat(object client.Object, status string) func() {
	return func() {
		p.Must(p.Status().Patch(p.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))))
	}
}

func (p page) requested(want string) {
	p.t.Helper()
	u, err := p.ReadUpdate(p.t.Context())
	if p.Must(err); u.Spec.Version != want {
		p.t.Fatalf("spec.version is %q, want %q", u.Spec.Version, want)
	}
}

func (p page) startAfterResume() {
	p.post("pause", "", nil, done)
	terms := p.read(plan, "starts only once they are allowed again")
	p.post("resume", "", p.read(controls, "Allow updates again"), done)
	p.post("start", planned, terms, refused, "Nothing was changed", "Updates are not paused")
	p.post("start", planned, nil, refused)

	p.t.Log("The write itself is guarded.")
	p.post("pause", "", nil, done)
	p.beforeWrite(func() { p.ChangeUpdate(`{"paused":false}`) })
	p.post("start", planned, terms, refused, "Updates are not paused")
	p.requested("")
}

func (p page) startAfterRequest() {
	terms := p.read(plan, "It starts at once")
	p.ChangeUpdate(`{"version":"2.14.2"}`)
	p.post("start", planned, terms, refused, "Version 2.14.2 is requested")
	p.requested("2.14.2")
	p.Await("Blocked 2.14.2")
	p.read(plan, "takes the place of the update to 2.14.2")
	p.ChangeUpdate(`{"version":null,"cancelVersion":"2.15.0"}`)
	p.Await("Cancelled")
	p.post("start", planned, terms, refused, "The update to 2.15.0 is cancelled")
	p.requested("")
}

func (p page) startBlocked() {
	p.post("start", planned, p.read(plan, "It starts at once"), failed, "The update is blocked", "nothing was changed")
	p.requested("")
	p.Await("Idle")
}

func (p page) startAfterHeartbeat() {
	p.ChangeUpdate(`{"paused":true}`)
	terms := p.read(plan, "Updates are paused")
	p.ChangeUpdate(`{"helmTimeout":"20m"}`)
	p.Schedule("nightly", barecluster.Closed())
	p.beforeWrite(p.heartbeat(&v1.ShturvalUpdate{ObjectMeta: barecluster.Named(v1.Name)}, fmt.Sprintf(`{"health":{"time":%q}}`, time.Now().Format(time.RFC3339))))
	p.post("start", planned, terms, done)
	p.Await("UpdatePaused 2.15.0")
}

func (p page) resumeAfterRequest() {
	p.ChangeUpdate(`{"paused":true}`)
	terms := p.read(controls, "Allow updates again")
	p.Schedule("nightly", barecluster.Open)
	p.post("resume", "", terms, refused, "An update to 2.15.0")
	p.Await("UpdatePaused 2.15.0 nightly")
	p.post("resume", "", p.read(controls, ">Continue<"), done)
	p.Await("Blocked 2.15.0 nightly")
}

func (p page) resumeAfterWindow() {
	p.ChangeUpdate(`{"paused":true}`)
	p.Schedule("nightly", barecluster.Open)
	p.Begun("nightly")
	p.Until(func() error {
		if u := p.Await("UpdatePaused 2.15.0 nightly"); u.Status.Target.StartTime == nil {
			return fmt.Errorf("the update has not begun: %+v", u.Status)
		}
		return nil
	})
	terms := p.read(controls, ">Continue<")
	p.ChangeSchedule("nightly", fmt.Sprintf(`{"schedule":%q}`, barecluster.Closed()))
	p.post("resume", "", terms, refused, "outside its window")
	if u := p.Await("UpdatePaused 2.15.0 nightly"); !u.Spec.Paused || u.Spec.IgnoreWindowFor != "" {
		p.t.Fatalf("a refused resume has left %+v", u.Spec)
	}
	p.post("resume", "", p.read(controls, "Continue unscheduled"), done)
	if u := p.Await("Blocked 2.15.0 nightly"); u.Spec.IgnoreWindowFor != "2.15.0" {
		p.t.Fatalf("the window is not lifted: %+v", u.Spec)
	}
}

func (p page) cancelAnother() {
	p.ChangeUpdate(`{"version":"2.14.2"}`)
	terms := p.read(controls, "End the update to 2.14.2")
	p.ChangeUpdate(`{"version":"2.15.0"}`)
	p.post("cancel", "", terms, refused, "An update to 2.15.0")
	p.Await("Blocked 2.15.0")
	p.post("cancel", "", p.read(controls, "End the update to 2.15.0"), done)
	p.Await("Cancelled")
}

func timing(cron, window, more string) string {
	return url.Values{"cron": {cron}, "zone": {"UTC"}, "window": {window}, "policy": {"Stop"}}.Encode() + more
}

func (p page) saveAfterEdit() {
	const form, save = "schedule?name=nightly", "save-schedule?name=nightly"
	closed := barecluster.Closed()
	p.Schedule("nightly", closed)
	terms, typed := p.read(form, `name="minor" checked`), timing(closed, "2h", "&minor=on")
	p.ChangeSchedule("nightly", `{"allowMinor":false}`)
	// A preview that is made after the change does not vouch for the form.
	p.post(save, typed, slices.Concat(terms, p.read("schedule-preview?name=nightly&"+typed, "Next windows")), refused, "installs no minor versions")

	p.t.Log("The write itself is guarded.")
	terms, typed = p.read(form, `name="minor">`), timing(closed, "2h", "")
	p.beforeWrite(func() { p.ChangeSchedule("nightly", `{"windowDuration":"3h"}`) })
	p.post(save, typed, terms, refused, "window is 3h")

	p.t.Log("What the form does not overwrite is no reason to refuse it.")
	terms = p.read(form, `value="3h"`)
	p.beforeWrite(func() { p.ChangeSchedule("nightly", `{"minReleaseAge":"1h"}`) })
	p.post(save, typed, terms, done)
	if spec := p.Spec("nightly"); spec.AllowMinor || spec.WindowDuration.Duration != 2*time.Hour || spec.MinReleaseAge == nil {
		p.t.Fatalf("the schedule is %+v", spec)
	}
	p.Must(p.DeleteSchedule(p.t.Context(), "nightly", nil))
	p.post(save, typed, terms, failed, "no schedule")
}

func (p page) saveResumes() {
	const save = "save-schedule?name=nightly"
	closed := barecluster.Closed()
	p.Schedule("nightly", closed)
	form, typed := p.read("schedule?name=nightly", "Save"), timing(closed, "24h", "&minor=on")
	early := p.read("schedule-preview?name=nightly&"+typed, "would start right now")
	p.Begun("nightly")
	p.Await("UpdatePaused 2.15.0 nightly")
	const effect = "The paused update to 2.15.0 would go on right now"
	p.post(save, typed, slices.Concat(form, early), refused, effect)
	p.read("delete-preview?name=nightly", "runs under this schedule")
	p.post(save, typed, slices.Concat(form, p.read("schedule-preview?name=nightly&"+typed, effect)), done)
	p.Await("Blocked 2.15.0 nightly")
}

func (p page) addStarts() {
	p.Schedule("audit", barecluster.Closed(), barecluster.Now())
	typed := timing(barecluster.Open, "1h", "&minor=on")
	terms := p.read("schedule-preview?"+typed, "No update starts before")
	p.ChangeSchedule("audit", `{"freezes":null}`)
	const effect = "The update to 2.15.0 would start right now, under this schedule"
	p.post("save-schedule", typed, terms, refused, effect)
	p.post("save-schedule", typed, p.read("schedule-preview?"+typed, effect), done)
	all, err := p.Schedules(p.t.Context())
	if p.Must(err); len(all) != 2 {
		p.t.Fatalf("the schedules are %+v", all)
	}
	p.Await("Blocked 2.15.0 " + all[1].Name)
}

func (p page) deleteFreeze() {
	const preview, remove = "delete-preview?name=audit", "delete-schedule?name=audit"
	p.Schedule("audit", barecluster.Closed(), barecluster.Now())
	terms := p.read(preview, "This starts no update", "These freezes go with it")
	p.Schedule("minors", barecluster.Open)
	effects := []string{"The update to 2.15.0 would start right now, under schedule minors. It is a new minor version", "(audit) would no longer hold back schedule minors"}
	p.post(remove, "", terms, refused, effects...)
	p.Await("Idle")
	terms = p.read(preview, effects...)
	p.beforeWrite(p.heartbeat(&v1.ShturvalUpdateSchedule{ObjectMeta: barecluster.Named("audit")}, `{"wouldInstall":"2.15.1"}`))
	p.post(remove, "", terms, done)
	p.Await("Blocked 2.15.0 minors")
}

func (p page) deleteAfterEdit() {
	p.Schedule("nightly", barecluster.Closed())
	terms := p.read("delete-preview?name=nightly", "This starts no update")
	p.beforeWrite(func() {
		p.ChangeSchedule("nightly", `{"freezes":[{"from":"2040-01-01","to":"2040-01-02","reason":"move"}]}`)
	})
	p.post("delete-schedule?name=nightly", "", terms, refused, "a freeze from 2040-01-01 to 2040-01-02: move")
	if p.Spec("nightly") == nil {
		p.t.Fatal("the schedule is deleted")
	}
}

// cycleAfterChange has a management cluster that is out of the user's reach, so the numbers go by the pool.
func (p page) cycleAfterChange() {
	ctx := p.t.Context()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker", Annotations: map[string]string{clusterv1.ClusterNameAnnotation: "edge", clusterv1.ClusterNamespaceAnnotation: "default"}}}
	pool := &v1.ShturvalNodePool{ObjectMeta: barecluster.Named("web"), Spec: v1.ShturvalNodePoolSpec{NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{"pool": "web"}}}}
	kubeconfig := &corev1.Secret{ObjectMeta: barecluster.Named("hub"), StringData: map[string]string{"value": fmt.Sprintf(
		`{apiVersion: v1, kind: Config, current-context: hub, contexts: [{name: hub, context: {cluster: hub, user: hub}}], users: [{name: hub, user: {token: none}}], clusters: [{name: hub, cluster: {server: "https://%s"}}]}`, p.Nowhere)}}
	for _, object := range []client.Object{node, pool, kubeconfig} {
		p.Must(p.Create(ctx, object))
	}
	p.ChangeUpdate(`{"clusterAPI":{"kubeconfigSecret":"hub"}}`)
	p.heartbeat(pool, `{"nodes":10}`)()
	const preview, start, typed = "cycle-preview?pool=web&maxSurge=2", "start-cycle?pool=web", "maxSurge=2"
	terms := p.read(preview, `id="fewest">10<`)
	p.Change(pool, `{"maxUnavailable":5}`)
	p.post(start, typed, terms, refused, "5 unavailable")

	terms = p.read(preview, `id="fewest">5<`)
	p.beforeWrite(func() { p.Change(pool, `{"cycle":{"id":"theirs","template":"large"}}`) })
	p.post(start, typed, terms, refused, "has the request theirs")
	p.heartbeat(pool, `{"cycle":{"id":"theirs","state":"Running","startTime":"2026-01-01T00:00:00Z"}}`)()
	terms = p.read("cluster?live", "Call the cycle off")
	p.Change(pool, `{"cycle":{"id":"later"}}`)
	p.post("cancel-cycle?pool=web", "", terms, refused, "has the request later")
	p.Change(pool, `{"cycle":{"id":"theirs"}}`)
	p.post("cancel-cycle?pool=web", "", terms, done)

	p.heartbeat(pool, `{"cycle":null}`)()
	p.post(start, typed, p.read(preview, "Cycle nodes"), done)
	pool, err := p.Pool(ctx, "web")
	if p.Must(err); pool.Spec.Cycle == nil || pool.Spec.Cycle.MaxSurge.IntValue() != 2 || pool.Spec.Cycle.Template != "" {
		p.t.Fatalf("the request is %+v", pool.Spec.Cycle)
	}
	p.Must(p.Delete(ctx, node))
}
