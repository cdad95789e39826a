package updatechannel

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/shturval-updater/shturval-updater/channel"
)

const (
	firstRetry = 10 * time.Second
	lastRetry  = 5 * time.Minute
	// duringHop is the longest interval while a hop is unfinished, which a withdrawal must reach before the nodes are done.
	duringHop = time.Minute
)

// inputs holds all that makes a poll due at once when it changes.
type inputs struct {
	uid        types.UID
	generation int64
	// labels are without those that the controller removes, so its own removal brings no second poll.
	labels   map[string]string
	position channel.Position
}

// poll is the latest poll.
type poll struct {
	inputs
	due     time.Time
	backoff time.Duration
	// token is the latest value of the refresh label.
	token string
}

// wait returns the time until the next poll, which is due if that is not positive.
func (p poll) wait(in inputs, now time.Time) time.Duration {
	if in.uid != p.uid || in.generation != p.generation || in.position != p.position || !maps.Equal(in.labels, p.labels) || p.due.IsZero() {
		return 0
	}
	return p.due.Sub(now)
}

// after returns the poll that follows p and ends now.
func (p poll) after(in inputs, retry bool, interval time.Duration, now time.Time) poll {
	if in.position.Floor != "" {
		interval = min(interval, duringHop)
	}
	next := poll{inputs: in, due: now.Add(interval), token: p.token}
	if retry {
		next.backoff = min(max(2*p.backoff, firstRetry), lastRetry, interval)
		next.due = now.Add(next.backoff)
	}
	return next
}
