package cli

import (
	"context"
	"io"
	"testing"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// poolSequence answers each read with its next pool.
type poolSequence struct {
	client.Client
	pools []*v1.ShturvalNodePool
}

func (s *poolSequence) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	s.pools[0].DeepCopyInto(into.(*v1.ShturvalNodePool))
	s.pools = s.pools[1:]
	return nil
}

func TestFollowCycleEndsWhenThePoolIsCreatedAnew(t *testing.T) {
	cycling := &v1.ShturvalNodePool{ObjectMeta: metav1.ObjectMeta{Name: "workers", UID: "old"}}
	cycling.Status.Cycle = &v1.CycleStatus{State: v1.CycleRunning}
	fresh := &v1.ShturvalNodePool{ObjectMeta: metav1.ObjectMeta{Name: "workers", UID: "new"}}
	c := cluster{admin.Cluster{Client: &poolSequence{pools: []*v1.ShturvalNodePool{cycling, fresh}}}}
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	cmd.SetErr(io.Discard)

	err := c.followCycle(cmd, cycling, cycleOptions{wait: true}, func(*v1.CycleStatus) bool { return true })
	if want := "pool workers is deleted"; err == nil || err.Error() != want {
		t.Errorf("followCycle() = %v, want %s", err, want)
	}
}
