package preflight

import (
	"context"
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

func TestAWithdrawalNamesTheWayForward(t *testing.T) {
	for name, tt := range map[string]struct {
		later []versionmap.Release
		want  string
	}{
		"no fix yet":                  {nil, "ask the publisher"},
		"one that needs it installed": {[]versionmap.Release{{Version: "1.1.1", From: "1.1.0"}}, "ask the publisher"},
		"the nearest that takes over": {[]versionmap.Release{{Version: "1.1.1", From: "1.1.0"}, {Version: "1.1.2", From: ">=1.0.0"}, {Version: "1.2.0", From: ">=1.0.0"}}, "stm update start 1.1.2."},
	} {
		versions := &versionmap.Map{Releases: append([]versionmap.Release{{Version: "1.0.0"}, {Version: "1.1.0", From: "1.0.0", Withdrawn: "loses data"}}, tt.later...)}
		cause, remedy := withdrawal(versions, "1.0.0", "1.1.0", "1.1.0")
		if !strings.Contains(cause, "loses data") || !strings.Contains(remedy, tt.want) || !strings.HasSuffix(remedy, "stm update start 1.1.0 --waive Withdrawal") {
			t.Errorf("%s: %s; %s", name, cause, remedy)
		}
	}
}

func TestAWithdrawalThatCannotBeReadBlocks(t *testing.T) {
	for err, blocks := range map[error]bool{errors.New("no answer"): true, apierrors.NewNotFound(schema.GroupResource{}, "catalog"): false} {
		s, p := &snapshot{Input: Input{Client: failingClient{err: err}}}, &Plan{}
		if p.judge(s.checkInstalled(t.Context()), nil, v1.ShturvalUpdateSpec{}); (outdatedBlocker(p.blocking(), "a") != nil) != blocks {
			t.Errorf("after %q, these block: %v", err, p.blocking())
		}
	}
}

type failingClient struct {
	client.Client
	err error
}

func (c failingClient) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return c.err
}
