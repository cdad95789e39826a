package dashboard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// existing finds the schedule that a form edits. For a new one, it returns the defaults.
func existing(t admin.Timetable, name string) (*v1.ShturvalUpdateSchedule, error) {
	if name == "" {
		return admin.NewSchedule("", v1.ShturvalUpdateScheduleSpec{WindowDuration: &metav1.Duration{Duration: admin.UsualWindow}, OnWindowExceeded: v1.WindowStop}), nil
	}
	return t.Find(name)
}

// showScheduleForm and the previews read the cluster itself, as a watch may not yet have the change that a refusal was about.
func showScheduleForm(w http.ResponseWriter, r *http.Request, at *site) {
	t, err := at.Timetable(r.Context())
	s, missing := existing(t, r.FormValue("name"))
	writeResult(w, "schedule-form", struct {
		Context string
		*v1.ShturvalUpdateSchedule
	}{at.name, s}, cmp.Or(err, missing))
}

func readTiming(form url.Values) (admin.Timing, error) {
	t := admin.Timing{Cron: form.Get("cron"), Zone: strings.TrimSpace(form.Get("zone")), Policy: form.Get("policy"), AllowMinor: form.Has("minor")}
	var err error
	if t.Window, err = time.ParseDuration(cmp.Or(strings.Join(strings.Fields(form.Get("window")), ""), admin.UsualWindow.String())); err != nil {
		return t, errors.New("the window is a length such as 4h or 90m")
	}
	return t, nil
}

func saveSchedule(ctx context.Context, at *site, form url.Values, agreed admin.Agreement) error {
	timing, err := readTiming(form)
	if err != nil {
		return err
	} else if name := form.Get("name"); name != "" {
		return at.EditSchedule(ctx, name, timing, agreed)
	}
	s := admin.NewSchedule("", v1.ShturvalUpdateScheduleSpec{})
	if err := timing.Apply(&s.Spec); err != nil {
		return err
	}
	return at.AddSchedule(ctx, s, agreed)
}

type schedulePreview struct {
	v1.ShturvalUpdateScheduleStatus
	Message string
	Effects admin.Effects
	// Warning is set if an update under the schedule would pass the management cluster.
	Warning string
}

// showSchedulePreview works out what the updater would answer.
func (s *Server) showSchedulePreview(w http.ResponseWriter, r *http.Request, at *site) {
	if form := r.URL.Query(); strings.TrimSpace(form.Get("cron")) != "" {
		preview, err := s.previewSchedule(r.Context(), at, form)
		writeResult(w, "schedule-preview", preview, err)
	}
}

func (s *Server) previewSchedule(ctx context.Context, at *site, form url.Values) (p schedulePreview, err error) {
	t, unread := at.Timetable(ctx)
	draft, missing := existing(t, form.Get("name"))
	timing, err := readTiming(form)
	if err := cmp.Or(unread, missing, err); err != nil {
		return p, err
	} else if err := timing.Apply(&draft.Spec); err != nil {
		return p, err
	}
	status, outcome := t.Status(draft)
	p = schedulePreview{ShturvalUpdateScheduleStatus: status, Message: outcome.Message, Effects: t.Saving(draft)}
	if status.WouldInstall != "" {
		p.Warning = s.pastManagement(at, status.WouldInstall)
	}
	return p, nil
}

func showDeletePreview(w http.ResponseWriter, r *http.Request, at *site) {
	t, err := at.Timetable(r.Context())
	var deletion admin.Deletion
	if err == nil {
		deletion, err = t.Deleting(r.FormValue("name"))
	}
	writeResult(w, "delete-preview", deletion, err)
}

func deleteSchedule(ctx context.Context, at *site, form url.Values, agreed admin.Agreement) error {
	return at.DeleteSchedule(ctx, form.Get("name"), agreed)
}
