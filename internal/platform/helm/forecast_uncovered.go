package helm

import (
	"context"
	"regexp"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/uncovered"
)

// extendsCluster finds what an add-on has and an application does not. It spares the parsing of hundreds of manifests.
var extendsCluster = regexp.MustCompile(`^(?:\{|\{[^{}]*, ?)?"?kind"?: *"?(?:` + strings.Join([]string{
	"DaemonSet", crdKind, "ClusterRoleBinding", "APIService", "CSIDriver", "StorageClass", "IngressClass", "(?:Validating|Mutating)WebhookConfiguration",
}, "|") + `)\b`)

// isAddOn is true for a release that serves the whole cluster.
func isAddOn(r *release.Release) bool {
	for line := range strings.Lines(r.Manifest) {
		if extendsCluster.MatchString(line) {
			return true
		}
	}
	return r.Namespace == metav1.NamespaceSystem
}

// noteUncovered names the add-ons that no step of the route is about. An operand goes under the name of its operator's release.
func (f *forecast) noteUncovered(ctx context.Context) {
	var operators []operands.Release
	for _, t := range f.sortedReleases() {
		r := t.today
		if r == nil || t.name.Namespace == v1.Namespace || !t.named && !isAddOn(r) {
			continue
		}
		operators = append(operators, footprint(r, manifestOf(r)))
		if !t.named {
			f.note(v1.CheckHelmReleases, v1.ReasonNotCovered, t.name.object(), "",
				"no release on the route covers it, so it stays on chart "+r.Chart.Name()+" "+r.Chart.Metadata.Version)
		}
	}
	if f.listErr != nil {
		// An operand could not be told from an add-on.
		f.unseen(helmSecrets, f.listErr, v1.CheckHelmReleases)
		return
	}
	addOns, err := uncovered.AddOns(ctx, f.cluster.dryRun, operators)
	if err != nil {
		// No unreadError: this yields only notes, so the updater must not wait for an owner of some add-on that cannot be read.
		f.unseen("The cluster's add-ons", err, v1.CheckHelmReleases)
	}
	for _, a := range addOns {
		why := "no Helm release has installed it"
		if a.GroupKind == operands.Pod {
			why = "it is a static pod, and none of kubeadm's"
		}
		f.note(v1.CheckHelmReleases, v1.ReasonNotCovered, a.String(), "", why+", so it stays on "+a.Image)
	}
}
