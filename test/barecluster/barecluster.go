// Package barecluster is a real API server with the controllers of updates and schedules, and neither nodes nor a mirror.
// The updater chooses its targets there as anywhere, and is then blocked. So a test sees what would start, within a second.
package barecluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/controllers/update"
	"github.com/shturval-updater/shturval-updater/controllers/updateschedule"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/loopback"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const patience = 3 * time.Minute

// Server is shared by the subtests of a test, one at a time.
type Server struct {
	admin.Cluster
	Kubeconfig string
	// Nowhere is an address on loopback that refuses every connection.
	Nowhere string
}

// Start starts the API server.
func Start(t *testing.T) Server {
	t.Helper()
	api, c := sandbox.StartAPIServer(t), Cluster{t: t}
	port, err := loopback.Reserve()
	c.Must(err)
	t.Cleanup(port.Release)
	s := Server{Kubeconfig: api.Kubeconfig, Nowhere: port.Address()}
	config := rest.CopyConfig(api.Config)
	config.Timeout = patience
	s.Cluster, err = admin.Connect(config)
	c.Must(err)
	_, err = envtest.InstallCRDs(api.Config, envtest.CRDInstallOptions{
		Paths: []string{filepath.Join(binaries.Root(), "charts", v1.Name, "crds")}, ErrorIfPathMissing: true, MaxTime: patience,
	})
	c.Must(err)
	c.Must(s.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}))
	return s
}

// Cluster is on 2.14.0, and is offered 2.15.0. Its methods end the test on an error.
type Cluster struct {
	Server
	t *testing.T
}

// For returns the server as it is, with no controller, for a test.
func (s Server) For(t *testing.T) Cluster { return Cluster{s, t} }

// Fresh makes the updater's objects, and runs its controllers until the test ends.
func (s Server) Fresh(t *testing.T) Cluster {
	t.Helper()
	c := Cluster{s, t}
	ctx, stop := context.WithCancel(t.Context())
	ch := &v1.ShturvalUpdateChannel{ObjectMeta: Named(v1.Name), Spec: v1.ShturvalUpdateChannelSpec{Repository: s.Nowhere + "/platform", PublicKeys: []string{"-----BEGIN PUBLIC KEY-----"}}}
	c.Must(errors.Join(c.Create(ctx, ch), c.Create(ctx, &v1.ShturvalUpdate{ObjectMeta: Named(v1.Name)}), (&record.Record{Current: "2.14.0"}).Save(ctx, c)))
	ch.Status = v1.ShturvalUpdateChannelStatus{ObservedGeneration: ch.Generation, InstalledVersion: "2.14.0", Available: []v1.AvailableVersion{{Version: "2.15.0", Route: []string{"2.15.0"}}}}
	c.Must(c.Status().Update(ctx, ch))
	m, err := manager.New(ctx, s.Config, manager.Self{Pod: "in-process", HelmRelease: v1.Name, Version: "2.14.0"}, manager.Addresses{})
	c.Must(err)
	c.Must(errors.Join(update.Setup(m), updateschedule.Setup(m)))
	ended := make(chan error, 1)
	go func() { ended <- m.Start(ctx) }()
	t.Cleanup(func() {
		stop()
		c.Must(<-ended)
		for _, kind := range []client.Object{&v1.ShturvalUpdate{}, &v1.ShturvalUpdateChannel{}, &v1.ShturvalUpdateSchedule{}, &v1.ShturvalNodePool{}, &corev1.ConfigMap{}} {
			c.Must(c.DeleteAllOf(context.WithoutCancel(ctx), kind, client.InNamespace(v1.Namespace)))
		}
	})
	c.Await("Idle")
	return c
}

// Named places an object in the updater's namespace.
func Named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: v1.Namespace, Name: name}
}

// Must ends the test on an error.
func (c Cluster) Must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Until waits until check finds nothing amiss.
func (c Cluster) Until(check func() error) {
	c.t.Helper()
	var last error
	if wait.PollUntilContextTimeout(c.t.Context(), 20*time.Millisecond, patience, true, func(context.Context) (bool, error) { last = check(); return last == nil, nil }) != nil {
		c.t.Fatal(last)
	}
}

// Await waits for the updater's answer to the present spec: its phase, and its target with the schedule of that, such as "Blocked 2.15.0 nightly".
func (c Cluster) Await(want string) (u *v1.ShturvalUpdate) {
	c.t.Helper()
	c.Until(func() (err error) {
		u, err = c.ReadUpdate(c.t.Context())
		got := string(u.Status.Phase)
		if target := u.Status.Target; target != nil {
			if got += " " + target.Version; target.Schedule != "" {
				got += " " + target.Schedule
			}
		}
		if err == nil && (got != want || !admin.Answered(u)) {
			return fmt.Errorf("the update is %q, want %q: %v", got, want, u.Status.Conditions)
		}
		return err
	})
	return u
}

// Change patches an object's spec, as kubectl does.
func (c Cluster) Change(object client.Object, spec string) {
	c.t.Helper()
	c.Must(c.Patch(c.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
}

// ChangeUpdate is Change for the ShturvalUpdate.
func (c Cluster) ChangeUpdate(spec string) {
	c.t.Helper()
	c.Change(&v1.ShturvalUpdate{ObjectMeta: Named(v1.Name)}, spec)
}

// ChangeSchedule is Change for a schedule.
func (c Cluster) ChangeSchedule(name, spec string) {
	c.t.Helper()
	c.Change(&v1.ShturvalUpdateSchedule{ObjectMeta: Named(name)}, spec)
}

// Open is an expression whose windows never close.
const Open = "* * * * *"

// Closed returns a daily expression whose window opens in about twelve hours.
func Closed() string {
	return fmt.Sprintf("0 %d * * *", time.Now().UTC().Add(12*time.Hour).Hour())
}

// Now returns a freeze that is in force.
func Now() v1.Freeze {
	day := func(n int) string { return time.Now().UTC().AddDate(0, 0, n).Format(time.DateOnly) }
	return v1.Freeze{From: day(-1), To: day(2), Reason: "audit"}
}

// Schedule adds one for minor versions, with windows of an hour, and waits for its status.
func (c Cluster) Schedule(name, cron string, freezes ...v1.Freeze) {
	c.t.Helper()
	c.Must(c.AddSchedule(c.t.Context(), admin.NewSchedule(name, v1.ShturvalUpdateScheduleSpec{
		Schedule: cron, TimeZone: "UTC", WindowDuration: &metav1.Duration{Duration: time.Hour}, AllowMinor: true, Freezes: freezes,
	}), nil))
}

// Spec returns that of a schedule, or nil if there is none of that name.
func (c Cluster) Spec(name string) *v1.ShturvalUpdateScheduleSpec {
	c.t.Helper()
	t, err := c.Timetable(c.t.Context())
	c.Must(err)
	if s, err := t.Find(name); err == nil {
		return &s.Spec
	}
	return nil
}

// Begun puts on record that a schedule has begun the update to 2.15.0, and that it has stopped halfway.
func (c Cluster) Begun(schedule string) {
	c.t.Helper()
	c.Until(func() error {
		u, unread := c.ReadUpdate(c.t.Context())
		rec, err := record.Load(c.t.Context(), c)
		if err := errors.Join(unread, err); err != nil {
			return err
		}
		now := metav1.Now()
		rec.Follow([]v1.Hop{{Version: "2.15.0", Digest: "sha256:0"}}, now)
		rec.Scheduled, rec.Stopped = &record.Scheduled{Target: v1.Target{Version: "2.15.0", Schedule: schedule, StartTime: &now}, Update: u.UID}, true
		return rec.Save(c.t.Context(), c)
	})
}
