package install

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

func TestNodesAreSetUpByTheNewerUpdater(t *testing.T) {
	running := &appsv1.Deployment{}
	running.Spec.Template.Spec.Containers = []corev1.Container{{Image: "running"}}
	for stage, want := range map[v1.StageName]string{v1.StageUpdater: "the release's", v1.StageKubernetes: "running"} {
		halfway := &record.Record{Current: "2.14.0"}
		halfway.Follow([]v1.Hop{{Version: "2.15.0"}}, metav1.Now())
		halfway.Stages = []v1.Stage{{Name: stage}}
		p := &Plan{image: "the release's", found: installation{deployment: running, record: halfway}}
		if err := p.planChart(t.Context()); err != nil || p.image != want {
			t.Errorf("in stage %s, the image is %q, want %q: %v", stage, p.image, want, err)
		}
	}
}
