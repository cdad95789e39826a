package dashboard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/admin"
	"github.com/shturval-updater/shturval-updater/internal/schedule"
)

// existing finds the schedule that a form edits. For a new one, it returns the defaults.
func (at *site) existing(name string) (v1.ShturvalUpdateSchedule, error) {
	all := at.schedules.snapshot().items
	if name == "" {
		return *admin.NewSchedule("", v1.ShturvalUpdateScheduleSpec{WindowDuration: &metav1.Duration{Duration: admin.UsualWindow}, OnWindowExceeded: v1.WindowStop}), nil
	} else if i := slices.IndexFunc(all, func(s v1.ShturvalUpdateSchedule) bool { return s.Name == name }); i >= 0 {
		return all[i], nil
	}
	return v1.ShturvalUpdateSchedule{}, errors.New("this schedule is deleted, or cannot be read now")
}

func showScheduleForm(w http.ResponseWriter, r *http.Request, at *site) {
	s, err := at.existing(r.FormValue("name"))
	if err != nil {
		write(w, "error", explain(err))
		return
	}
	write(w, "schedule-form", struct {
		Context string
		v1.ShturvalUpdateSchedule
	}{at.name, s})
}

func readTiming(form url.Values) (admin.Timing, error) {
	t := admin.Timing{Cron: form.Get("cron"), Zone: strings.TrimSpace(form.Get("zone")), Policy: form.Get("policy"), AllowMinor: form.Has("minor")}
	var err error
	if t.Window, err = time.ParseDuration(cmp.Or(strings.Join(strings.Fields(form.Get("window")), ""), admin.UsualWindow.String())); err != nil {
		return t, errors.New("the window is a length such as 4h or 90m")
	}
	return t, nil
}

func saveSchedule(ctx context.Context, c admin.Cluster, form url.Values) error {
	timing, err := readTiming(form)
	if err != nil {
		return err
	} else if name := form.Get("name"); name != "" {
		return c.EditSchedule(ctx, name, timing)
	}
	s := admin.NewSchedule("", v1.ShturvalUpdateScheduleSpec{})
	if err := timing.Apply(&s.Spec); err != nil {
		return err
	}
	return c.AddSchedule(ctx, s)
}

type schedulePreview struct {
	v1.ShturvalUpdateScheduleStatus
	Message string
	// StartsNow is true if saving the schedule starts an update. Warning is set if that, or a later one, would pass the management cluster.
	StartsNow bool
	Warning   string
}

// showSchedulePreview works out what the updater would answer.
func (s *Server) showSchedulePreview(w http.ResponseWriter, r *http.Request, at *site) {
	form, row := r.URL.Query(), s.summarize(at)
	if strings.TrimSpace(form.Get("cron")) == "" || row.Update == nil {
		return
	}
	draft, missing := at.existing(form.Get("name"))
	timing, err := readTiming(form)
	// Only the updater knows its own zone, which is usually UTC.
	timing.Zone = cmp.Or(timing.Zone, "UTC")
	if err = cmp.Or(missing, err, timing.Apply(&draft.Spec)); err != nil {
		write(w, "error", explain(err))
		return
	}
	others := slices.DeleteFunc(slices.Clone(at.schedules.snapshot().items), func(o v1.ShturvalUpdateSchedule) bool { return o.Name == draft.Name })
	set, u := schedule.Read(append(others, draft)), row.Update
	own, _ := set.Find(draft.Name)
	cluster := schedule.NewCluster(u.Status.CurrentVersion, u.Status.Floor, u.Status.Cancelled, cmp.Or(row.Channel, &v1.ShturvalUpdateChannel{}).Status)
	status, outcome := set.Status(own, cluster, u, time.Now())
	preview := schedulePreview{ShturvalUpdateScheduleStatus: status, Message: outcome.Message}
	if status.WouldInstall != "" {
		preview.StartsNow, preview.Warning = status.NextChance != nil && status.NextChance.Start == nil && !u.Spec.Paused, s.pastManagement(at, status.WouldInstall)
	}
	write(w, "schedule-preview", preview)
}
