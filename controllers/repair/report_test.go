package repair

import (
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/repair"
)

func TestARequestIsNeverCrowdedOutOfTheStatus(t *testing.T) {
	var step repair.Step
	web := &v1.ShturvalNodePool{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	for i := range 2 * maxListed {
		step.Held = append(step.Held, repair.Hold{Candidate: &repair.Candidate{Node: &kubeadm.Node{Name: strconv.Itoa(i)}}})
	}
	step.Held = append(step.Held, repair.Hold{Candidate: &repair.Candidate{Node: &kubeadm.Node{Name: "asked"}, Pool: web}, Requested: true})
	for pool, want := range map[string]int{"": maxListed, "web": 1} {
		if held := statusOf(step, pool).Held; len(held) != want || held[0].Name != "asked" {
			t.Errorf("pool %q lists %+v", pool, held)
		}
	}
}
