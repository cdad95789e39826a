package admin_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/test/barecluster"
)

// expiring reaches its deadline when it is cancelled.
type expiring struct{ context.Context }

func (e expiring) Err() error {
	if e.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestAStartIsTakenBackAtItsDeadline(t *testing.T) {
	c := barecluster.Start(t)
	if err := c.Create(t.Context(), &v1.ShturvalUpdate{ObjectMeta: barecluster.Named(v1.Name)}); err != nil {
		t.Fatal(err)
	}
	ctx, expire := context.WithCancel(t.Context())
	defer expire()
	// No updater answers. The deadline comes once the request is stored.
	go func() {
		defer expire()
		for u := new(v1.ShturvalUpdate); ctx.Err() == nil && (u == nil || u.Spec.Version == ""); {
			u, _ = c.ReadUpdate(ctx)
		}
	}()
	_, err := c.Start(expiring{ctx}, admin.Start{Version: "2.15.0", Waive: admin.Waivers{v1.CheckDrains}})
	if !strings.Contains(fmt.Sprint(err), "nothing was changed, as the checks have not ended in time") {
		t.Errorf("Start() = %v", err)
	}
	if u, err := c.ReadUpdate(t.Context()); err != nil || u.Spec.Version != "" || len(u.Spec.Waive) > 0 {
		t.Errorf("the update is left as %+v: %v", u, err)
	}
}
