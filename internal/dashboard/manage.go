package dashboard

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/admin"
	"github.com/shturval-updater/shturval-updater/internal/preflight"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// managePage is the update dialog.
type managePage struct {
	summary
	Offers       []v1.AvailableVersion
	Schedules    []v1.ShturvalUpdateSchedule
	SchedulesGap badge
}

// OutsideWindow is true if the update is a schedule's, whose window is closed.
func (p managePage) OutsideWindow() bool {
	target := p.Update.Status.Target
	return target != nil && slices.ContainsFunc(p.Schedules, func(s v1.ShturvalUpdateSchedule) bool { return s.Name == target.Schedule && !s.Status.WindowOpen })
}

// showManage writes the dialog, or one of its parts that change.
func (s *Server) showManage(w http.ResponseWriter, r *http.Request, at *site) {
	at.details.renew()
	schedules := at.schedules.snapshot()
	page := managePage{summary: s.summarize(at), Schedules: schedules.items}
	if page.SchedulesGap = gap(schedules, page.Trouble); page.Update == nil {
		http.Error(w, page.Trouble.Text+". "+page.Trouble.Detail, http.StatusBadGateway)
		return
	}
	if ch := page.Channel; ch != nil && ch.Status.InstalledVersion == page.Update.Status.CurrentVersion {
		page.Offers = ch.Status.Available
	}
	switch part := r.URL.Query().Get("live"); part {
	case "controls", "offers", "schedules":
		write(w, part, page)
	default:
		write(w, "manage", page)
	}
}

type planPage struct {
	*preflight.Plan
	// Warning is set where the update would pass the management cluster.
	Warning string
}

// readStart takes only the waivers that were ticked for this version.
func readStart(form url.Values, field string) (start admin.Start, err error) {
	version, err := versionmap.ParseVersion(form.Get(field))
	if err != nil {
		return start, err
	}
	start.Version = version.String()
	for _, waiver := range form["waive"] {
		if check, ticked := strings.CutPrefix(waiver, start.Version+"/"); ticked && err == nil {
			err = start.Waive.Set(check)
		}
	}
	return start, err
}

func (s *Server) showPlan(w http.ResponseWriter, r *http.Request, at *site) {
	if r.URL.Query().Get("version") == "" {
		return
	}
	start, err := readStart(r.URL.Query(), "version")
	var page planPage
	if err == nil {
		page.Plan, err = at.Preview(r.Context(), start.Version, start.Waive)
	}
	if err != nil {
		write(w, "error", explain(err))
		return
	}
	page.Warning = s.pastManagement(at, start.Version)
	write(w, "plan", page)
}

// watchManagement has the management cluster's version at hand when a plan asks for it.
func (s *Server) watchManagement() {
	if management := s.site(s.Management); management != nil {
		management.summary.renew()
	}
}

func (s *Server) pastManagement(at *site, version string) string {
	management := s.site(s.Management)
	if management == nil || management == at {
		return ""
	}
	row := s.summarize(management)
	if row.Update == nil {
		return "The management cluster " + management.name + " goes first, and its version cannot be seen now: " + strings.ToLower(row.Trouble.Text)
	}
	return admin.PastManagement(version, management.name, row.Update.Status.CurrentVersion)
}
