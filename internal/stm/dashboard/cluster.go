package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
)

const listedEvents = 8

// clusterPage is all that a cluster's page shows.
type clusterPage struct {
	summary
	Stages []stage
	Graph  *graph
	Pools  []poolCard
	Events []event
	// NodesGap and EventsGap say why those are missing, or not current.
	NodesGap, EventsGap badge
	Filter              string
}

// stopped is shown for a stage that a pause or a cancel has left half done.
const stopped v1.StageState = "Stopped"

type stage struct {
	v1.Stage
	Took string
}

func (s *Server) cluster(at *site, filter string) clusterPage {
	page := clusterPage{summary: s.summarize(at), Filter: filter}
	if page.Update == nil {
		return page
	}
	at.details.renew()
	s.watchManagement()
	nodes, work, pools, events := at.nodes.snapshot(), at.work.snapshot(), at.pools.snapshot(), at.events.snapshot()
	page.Stages, page.Graph = stages(page.Update.Status), at.drawMap(page.summary)
	page.NodesGap, page.EventsGap = cmp.Or(gap(nodes, page.Trouble), gap(pools, page.Trouble), gap(work, page.Trouble)), gap(events, page.Trouble)
	if pools.loaded || pools.err != nil {
		page.Pools = poolCards(page.Update, nodes.items, work.items, pools.items, filter)
	}
	page.Events = slices.DeleteFunc(slices.Clone(events.items), func(e event) bool { return !e.listed })
	slices.SortStableFunc(page.Events, func(a, b event) int { return b.Time.Compare(a.Time) })
	page.Events = page.Events[:min(len(page.Events), listedEvents)]
	return page
}

// gap says why a list is missing or not current, unless the head of the page does. An empty list would pass for none.
func gap[V any](s snapshot[V], trouble badge) badge {
	switch {
	case s.err != nil && (!away(s.err) || trouble.Text == ""):
		return badge{Tone: "bad", Text: explain(s.err)}
	case !s.loaded:
		return badge{Tone: "quiet", Text: "Not read yet"}
	}
	return badge{}
}

// stages are those of the running or the latest hop. Those of a hop that is over would pass for the progress of an update that has yet to begin.
func stages(s v1.ShturvalUpdateStatus) (list []stage) {
	if len(s.Stages) == 0 || s.Target != nil && s.Floor == s.CurrentVersion {
		for _, name := range v1.StageNames() {
			list = append(list, stage{Stage: v1.Stage{Name: name, State: v1.StageNotStarted}})
		}
		return list
	}
	for _, st := range s.Stages {
		item, end := stage{Stage: st}, time.Now()
		if st.CompletionTime != nil {
			end = st.CompletionTime.Time
		}
		if st.State == v1.StageRunning && s.Phase != v1.PhaseUpdating {
			item.State = stopped
		} else if st.StartTime != nil && st.State != v1.StageSkipped {
			item.Took = span(st.StartTime.Time, end)
		}
		list = append(list, item)
	}
	return list
}

type event struct {
	Time                          time.Time
	Type, Reason, Object, Message string
	// listed is false for the events of the updater's pods and lease, and for the steps of a node, which would crowd out all else.
	listed bool
}

func eventOf(e *corev1.Event) event {
	last := cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
	if e.Series != nil {
		last = e.Series.LastObservedTime.Time
	}
	about := e.InvolvedObject
	object := strings.TrimSuffix(words(strings.TrimPrefix(about.Kind, "Shturval"))+" "+about.Name, " "+v1.Name)
	step := about.Kind == "ShturvalNodeOperation" && e.Type == corev1.EventTypeNormal && e.Reason != v1.ReasonCompleted
	return event{last, e.Type, e.Reason, object, e.Message, about.APIVersion == v1.GroupVersion.String() && !step}
}

func showDiagnosis(w http.ResponseWriter, r *http.Request, at *site) {
	write(w, "diagnosis", struct {
		Name string
		health.Report
	}{at.name, at.Diagnose(r.Context())})
}
