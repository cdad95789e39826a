package helm

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shturval-updater/shturval-updater/internal/kube/readiness"
)

var errNoPermissionYet = fmt.Errorf("watch: %w", apierrors.NewForbidden(schema.GroupResource{Group: "batch", Resource: "jobs"}, "",
	errors.New(`User "updater" cannot watch resource "jobs" in API group "batch" in the namespace "notes"`))) //nolint:staticcheck // These are RBAC's words.

// refusedWatch is refused until a time, and then sees the hook succeed.
type refusedWatch struct {
	kube.Waiter
	until time.Time
}

func (w refusedWatch) WatchUntilReady(kube.ResourceList, time.Duration) error {
	if time.Now().Before(w.until) {
		return errNoPermissionYet
	}
	return nil
}

func TestARestartOfTheAPIServerFailsNoHook(t *testing.T) {
	pending := waitingClient{explainHook: func([]readiness.Object) *readiness.Failure { return &readiness.Failure{} }}
	for away, want := range map[time.Duration]error{5 * time.Second: nil, time.Hour: errNoPermissionYet} {
		synctest.Test(t, func(t *testing.T) {
			if err := (waiter{refusedWatch{until: time.Now().Add(away)}, pending}).WatchUntilReady(nil, time.Minute); !errors.Is(err, want) {
				t.Errorf("after a refusal of %s: got %v, want %v", away, err, want)
			}
		})
	}
}
