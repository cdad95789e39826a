package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// managePage is the update dialog.
type managePage struct {
	summary
	Offers       []v1.AvailableVersion
	Timetable    admin.Timetable
	SchedulesGap badge
}

// showManage writes the dialog, or one of its parts that change.
func (s *Server) showManage(w http.ResponseWriter, r *http.Request, at *site) {
	at.details.renew()
	schedules := at.schedules.snapshot()
	page := managePage{summary: s.summarize(at)}
	if page.SchedulesGap = gap(schedules, page.Trouble); page.Update == nil {
		http.Error(w, page.Trouble.Text+". "+page.Trouble.Detail, http.StatusBadGateway)
		return
	}
	now := schedule.Snapshot{Update: page.Update, Channel: cmp.Or(page.Channel, &v1.ShturvalUpdateChannel{}).Status, Now: time.Now()}
	page.Timetable, page.Offers = admin.Timetable{Snapshot: now, Schedules: schedules.items}, now.Cluster().Offers
	switch part := r.URL.Query().Get("live"); part {
	case "controls", "offers", "schedules":
		write(w, part, page)
	default:
		write(w, "manage", page)
	}
}

type planPage struct {
	admin.Proposal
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
		page, err = s.plan(r.Context(), at, start)
	}
	writeResult(w, "plan", page, err)
}

func (s *Server) plan(ctx context.Context, at *site, start admin.Start) (page planPage, err error) {
	page.Proposal, err = at.Preview(ctx, start.Version, start.Waive)
	if page.Warning = s.pastManagement(at, start.Version); page.Warning != "" {
		page.Terms = append(page.Terms, page.Warning)
	}
	return page, err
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
