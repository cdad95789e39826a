package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// badge is a state: a word or two, their colour, and what more there is to say.
type badge struct{ Tone, Text, Detail string }

// summary is a cluster's row, and the head of its page.
type summary struct {
	Name, Host, Kubernetes string
	Management             bool
	// Trouble says why the cluster cannot be seen now. The rest is then as it was last seen.
	Trouble badge
	// Update is nil until one has been seen. Channel and Versions may be nil too.
	Update   *v1.ShturvalUpdate
	Channel  *v1.ShturvalUpdateChannel
	Versions *versionmap.Map

	Phase, Offer, Support, Health badge
}

func (s *Server) summarize(at *site) summary {
	at.summary.renew()
	server, update, channel, versions := at.server.snapshot(), at.update.snapshot(), at.channel.snapshot(), at.versions.snapshot()
	row := summary{
		Name: at.name, Kubernetes: strings.TrimPrefix(server.one(), "v"), Management: at.name == s.Management,
		Trouble: trouble(at.err, server, update), Update: update.one(), Channel: channel.one(), Versions: versions.one(),
	}
	if at.err == nil {
		row.Host = at.Address()
	}
	if u := row.Update; u != nil {
		row.Phase, row.Offer, row.Support, row.Health = phase(u), offer(u, channel), support(u, versions), healthOf(u)
	}
	return row
}

func trouble(unusable error, server snapshot[string], update snapshot[*v1.ShturvalUpdate]) badge {
	switch u, err := update.one(), cmp.Or(update.err, server.err); {
	case unusable != nil:
		return badge{"bad", "Not usable", explain(unusable)}
	case away(err) && restarting(u, max(update.failingFor, server.failingFor)):
		return badge{"warn", "Reconnecting", "No answer from the API server, as is usual while it is upgraded"}
	case away(err):
		if request, ok := errors.AsType[*url.Error](err); ok && request.Timeout() {
			err = errors.New("the API server does not answer")
		} else if ok {
			err = request.Err
		}
		return badge{"bad", "Unreachable", explain(err)}
	case apierrors.IsNotFound(update.err), update.loaded && u == nil:
		return badge{"quiet", "No updater", "The updater is not installed in this cluster"}
	case update.err != nil:
		return badge{"bad", "No access", explain(update.err)}
	case u == nil:
		return badge{"quiet", "Connecting", ""}
	}
	return badge{}
}

func phase(u *v1.ShturvalUpdate) badge {
	s := u.Status
	b := badge{Tone: tone(string(s.Phase)), Text: cmp.Or(string(s.Phase), "Starting")}
	if s.Target != nil {
		b.Detail = "to " + s.Target.Version
	}
	for _, stage := range s.Stages {
		if s.Target != nil && (stage.State == v1.StageRunning || stage.State == v1.StageFailed) {
			b.Detail += ", stage " + string(stage.Name)
		}
	}
	if s.Phase == v1.PhaseBlocked {
		b.Detail = report.Of(s.Conditions).Reason
	} else if s.Phase == v1.PhaseIdle && u.Spec.Paused {
		b.Detail = "updates are paused"
	}
	return b
}

// offer says "No Updates" only where the channel has seen that, for the installed version and its present spec.
func offer(u *v1.ShturvalUpdate, channel snapshot[*v1.ShturvalUpdateChannel]) badge {
	ch := channel.one()
	switch {
	case channel.err != nil && (ch == nil || !away(channel.err)):
		return badge{"warn", "Unknown", explain(channel.err)}
	case ch == nil && channel.loaded:
		return badge{"warn", "No channel", "The updater creates it again in a moment"}
	case ch == nil || ch.Status.ObservedGeneration < ch.Generation || ch.Status.InstalledVersion != u.Status.CurrentVersion && admin.ChannelProblem(ch) == nil:
		return badge{"quiet", "Polling", "The channel has not answered yet"}
	}
	switch outcome := report.Of(ch.Status.Conditions); {
	case health.SyncOverdue(ch, time.Now()):
		return badge{"warn", "Poll overdue", "The channel has missed its poll; see whether the updater runs"}
	case outcome.Reason == v1.ReasonUpToDate:
		return badge{"quiet", "No Updates", ""}
	case outcome.Reason == v1.ReasonUpdatesAvailable && len(ch.Status.Available) > 0:
		return badge{"new", ch.Status.Available[0].Version, ""}
	default:
		return badge{"warn", outcome.Reason, outcome.Message}
	}
}

func support(u *v1.ShturvalUpdate, versions snapshot[*versionmap.Map]) badge {
	if versions.one() == nil && versions.err != nil {
		return badge{"quiet", "Unknown", explain(versions.err)}
	} else if versions.one() == nil {
		return badge{"quiet", "Unknown", "The channel has not read a version map yet"}
	}
	release, _ := versions.one().Find(u.Status.CurrentVersion)
	switch ended, soon := health.SupportEnds(release.SupportedUntil, time.Now()); {
	case release.Withdrawn != "":
		return badge{"bad", "Withdrawn", release.Withdrawn}
	case ended:
		return badge{"bad", "Ended " + release.SupportedUntil, ""}
	case soon:
		return badge{"warn", release.SupportedUntil, "ends soon"}
	}
	return badge{"quiet", cmp.Or(release.SupportedUntil, "Not stated"), ""}
}

func healthOf(u *v1.ShturvalUpdate) badge {
	h := u.Status.Health
	switch {
	case !u.Spec.HealthChecksOn():
		return badge{"quiet", "Checks off", ""}
	case h == nil:
		return badge{"quiet", "Not checked yet", ""}
	case time.Since(h.Time.Time) > 2*health.Interval:
		return badge{"warn", "Overdue", "last checked " + ago(h.Time.Time)}
	case len(h.Failed) > 0:
		return badge{"bad", "Unhealthy", fmt.Sprintf("%s, %s", strings.Join(h.Failed, ", "), ago(h.Time.Time))}
	case len(h.Unknown) > 0:
		return badge{"warn", "Partly checked", fmt.Sprintf("not %s, %s", strings.Join(h.Unknown, ", "), ago(h.Time.Time))}
	}
	return badge{"good", "Healthy", ago(h.Time.Time)}
}

// overview is the list of clusters.
type overview struct {
	Clusters                     []summary
	Updating, Offered, Attention int
}

func (s *Server) overview() (o overview) {
	for _, at := range s.sites {
		row := s.summarize(at)
		o.Clusters = append(o.Clusters, row)
		if row.Phase.Tone == "busy" && row.Trouble.Tone != "bad" {
			o.Updating++
		} else if row.Offer.Tone == "new" {
			o.Offered++
		}
		if row.Trouble.Tone == "bad" || row.Phase.Tone == "bad" || row.Health.Tone == "bad" || row.Support.Tone == "bad" || row.Offer.Tone == "warn" {
			o.Attention++
		}
	}
	return o
}
