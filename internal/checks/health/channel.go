package health

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	theChannel = "ShturvalUpdateChannel " + v1.Name
	// syncGrace outlasts a poll and a change of leader.
	syncGrace = 10 * time.Minute

	updaterLog = "kubectl -n " + v1.Namespace + " logs deployment/" + v1.Name
)

func (s *snapshot) checkChannel(context.Context) (found report.Findings) {
	switch {
	case absent(s.channelErr) && s.Update == nil: // The cause is that of the installed release.
	case s.channelErr != nil:
		found.Unread(theChannel, s.channelErr, Channel)
	default:
		found = append(judgeOutcome(&s.channel), judgeSync(&s.channel, s.Now)...)
	}
	return append(found, s.platform.judgeSupport(s.Now)...)
}

func judgeOutcome(ch *v1.ShturvalUpdateChannel) (found report.Findings) {
	switch outcome := report.Of(ch.Status.Conditions); {
	case outcome.Reason == "":
		found.Unknown(Channel, theChannel, "it has not been polled yet")
	case outcome.Reason == v1.ReasonUpToDate:
	// In an air-gapped network, it is usual that the newest release has not been transferred yet.
	case outcome.IsReady(), outcome.Reason == v1.ReasonReleaseMissing:
		found.Note(Channel, outcome.Reason, theChannel, outcome.Message)
	default:
		cause, remedy, _ := strings.Cut(outcome.Message, "; ")
		found.Add(Channel, outcome.Reason, theChannel, cause, cmp.Or(remedy, "fix that, then run: stm update refresh"))
	}
	return found
}

// syncDue is nil if no poll is.
func syncDue(ch *v1.ShturvalUpdateChannel) *metav1.Time {
	if len(ch.Status.Conditions) == 0 {
		return &ch.CreationTimestamp
	}
	return ch.Status.NextSyncTime
}

// SyncOverdue is true if the channel's status is too old to go by.
func SyncOverdue(ch *v1.ShturvalUpdateChannel, now time.Time) bool {
	return syncDue(ch) != nil && !ch.Spec.Suspend && now.Sub(syncDue(ch).Time) > syncGrace
}

func judgeSync(ch *v1.ShturvalUpdateChannel, now time.Time) (found report.Findings) {
	if SyncOverdue(ch, now) {
		found.Add(Channel, "SyncOverdue", theChannel, "a poll was due at "+stamp(syncDue(ch).Time), "check that the updater runs: "+updaterLog)
	}
	return found
}

func (p platform) judgeSupport(now time.Time) report.Findings {
	const remedy = "update to a later release; see: stm update list"
	found, object := unknown(Channel, p.noEntry), "Release "+p.Version
	if p.Withdrawn != "" {
		found.Add(Channel, v1.ReasonReleaseWithdrawn, object, readiness.WithDetail("it is installed, and has been withdrawn", p.Withdrawn), remedy)
	}
	switch ended, soon := SupportEnds(p.SupportedUntil, now); {
	case ended:
		found.Add(Channel, "SupportEnded", object, "its support ended on "+p.SupportedUntil, remedy)
	case soon:
		found.Note(Channel, "SupportEnding", object, fmt.Sprintf("its support ends on %s; %s", p.SupportedUntil, remedy))
	}
	return found
}

// SupportEnds judges the last day of a release's support. Without one, both are false.
func SupportEnds(until string, now time.Time) (ended, soon bool) {
	lastDay, err := time.Parse(time.DateOnly, until)
	return err == nil && !now.Before(lastDay.AddDate(0, 0, 1)), err == nil && lastDay.Sub(now) <= warnAhead
}
