package helm

import (
	"errors"

	"golang.org/x/net/http2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// ErrNotYet is returned for a release that has not been touched, and whose turn will come by itself.
var ErrNotYet = errors.New("it waits")

// Stop is a failure that has changed nothing, so the call can be repeated as often as one likes. Its text has the remedy.
type Stop struct {
	text string
	// ByHand is true where the cause is what a person has done to the release.
	ByHand bool
}

func (s *Stop) Error() string { return s.text }

// unreadyError is that of a revision whose objects were applied.
type unreadyError struct{ error }

func (e unreadyError) Unwrap() error { return e.error }

// stillDown words a failure of a wait after which no revision is needed.
func stillDown(err error) error {
	if _, down := errors.AsType[*readiness.Failure](err); down {
		return &Stop{text: err.Error() + ". The update goes on by itself once that is fixed"}
	}
	return err
}

// Passing is true for an error that says nothing about the release: a server was away, or not ready.
func Passing(err error) bool {
	_, reset := errors.AsType[http2.StreamError](err)
	return reset || errors.Is(err, ErrNotYet) || errors.Is(err, bundle.ErrUnreachable) || report.LacksPermission(err) ||
		utilnet.IsConnectionRefused(err) || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err)
}
