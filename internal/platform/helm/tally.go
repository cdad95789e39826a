package helm

import (
	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const orExclude = ", or exclude the service in spec.services"

var allChecks = []v1.CheckName{
	v1.CheckHelmReleases, v1.CheckChartValues, v1.CheckChartImages, v1.CheckChartObjects, v1.CheckChartKubernetes, v1.CheckRemovedAPIs,
}

// tally collects findings, each once, however many hops run into it.
type tally struct {
	found report.Findings
	noted map[topic]bool
}

type topic struct {
	check                  v1.CheckName
	reason, object, detail string
}

func (n Name) object() string { return "Helm release " + n.String() }

func (r *tally) first(t topic) bool {
	first := !r.noted[t]
	r.noted[t] = true
	return first
}

// problem tells a release's problems apart by their detail, which must not name a hop's versions.
func (r *tally) problem(check v1.CheckName, reason string, name Name, detail, message, remedy string) {
	if r.first(topic{check, reason, name.object(), detail}) {
		r.found.Add(check, reason, name.object(), message, remedy)
	}
}

func (r *tally) note(check v1.CheckName, reason, object, detail, message string) {
	if r.first(topic{check, reason, object, detail}) {
		r.found.Note(check, reason, object, message)
	}
}

// unseen notes why checks could not look at an object.
func (r *tally) unseen(object string, cause error, checks ...v1.CheckName) {
	for _, check := range checks {
		switch {
		case !r.first(topic{check: check, reason: v1.ReasonCheckUnknown, object: object}):
		case isUnread(cause):
			r.found.Unread(object, cause, check)
		default:
			r.found.Unknown(check, object, cause.Error())
		}
	}
}
