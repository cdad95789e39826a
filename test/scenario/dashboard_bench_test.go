//go:build ui

package scenario

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// BenchmarkDashboard has one API server stand for every cluster. No controller runs, so the nodes are only objects.
func BenchmarkDashboard(b *testing.B) {
	const clusters, nodes, pools, changes = 50, 5000, 10, 20
	ctx, server, config := b.Context(), sandbox.StartAPIServer(b), api.NewConfig()
	tools := sandbox.Start(b, sandbox.Options{Bare: true})
	must := browser{t: b}.must
	stm, err := binaries.Build(ctx, "stm")
	must(err)
	_, err = tools.Run(ctx, "sh", "-ec", fmt.Sprintf(`ln -s %s %s; export KUBECONFIG=%s; k="kubectl -n shturval-update-system"
kubectl create namespace shturval-update-system; kubectl create -f %s/charts/shturval-update/crds; kubectl wait crd --all --for condition=Established
echo '{"apiVersion": "update.shturval.dev/v1", "kind": "ShturvalUpdate", "metadata": {"name": "shturval-update"}}' | $k create -f -
$k patch shturvalupdate shturval-update --subresource status --type merge -p '{"status":{"phase":"Idle","currentVersion":"2.14.0"}}'
for i in $(seq %d); do
  echo '{"apiVersion": "update.shturval.dev/v1", "kind": "ShturvalNodePool", "metadata": {"name": "p'$i'"}, "spec": {"nodeSelector": {"matchLabels": {"pool": "'$i'"}}}}'
done | $k create -f -`, stm, tools.Bin(), server.Kubeconfig, binaries.Root(), pools))
	must(err)
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range nodes {
		creating.Go(func() error {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("node-%04d", i), Labels: map[string]string{"pool": fmt.Sprint(1 + i%pools)}}}
			node.Status.NodeInfo.KubeletVersion, node.Status.Conditions = "v1.33.4", []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
			_, err := server.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
			return err
		})
	}
	must(creating.Wait())
	for i := range clusters {
		addContext(b, config, fmt.Sprintf("cluster-%02d", i), server.Kubeconfig, nil)
	}
	tools.Close()
	tab, address := openBrowser(b, "about:blank"), serve(b, tools, config)
	measure := func(unit string, work func()) time.Duration {
		began := time.Now()
		work()
		if unit != "" {
			b.ReportMetric(float64(time.Since(began).Milliseconds()), unit)
		}
		return time.Since(began)
	}
	const poll = `await fetch(document.querySelector("[data-live]").dataset.live).then(r => r.text())`
	measure("ms/first-list", func() {
		tab.do(chromedp.Navigate(address))
		tab.finds(fmt.Sprint(clusters), `document.querySelectorAll("#clusters .badge.good").length`)
	})
	measure("ms/list-poll", func() { tab.eval(poll) })
	measure("ms/first-cluster", func() {
		tab.press("cluster-00")
		tab.sees("#nodes", fmt.Sprint(nodes/pools, " nodes"))
	})
	measure("ms/cluster-poll", func() { tab.eval(poll) })
	var delays []time.Duration
	for i := range changes {
		name := fmt.Sprintf("node-%04d", nodes-1-i)
		time.Sleep(time.Duration(i) * 37 * time.Millisecond) // So the changes fall all over the page's interval.
		delays = append(delays, measure("", func() {
			_, err := server.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
			must(err)
			tab.sees(fmt.Sprintf("[data-key=%s]", name), "Cordoned")
		}))
	}
	slices.Sort(delays)
	b.ReportMetric(float64(delays[changes/2].Milliseconds()), "ms/median-change")
	b.ReportMetric(float64(delays[changes-1].Milliseconds()), "ms/slowest-change")
}
