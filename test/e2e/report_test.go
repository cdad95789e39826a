//go:build e2e && linux

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const reportTimeout = time.Minute

// unitsDigest names each unit's state and, if it has ended by itself, its last words.
const unitsDigest = `for unit in kubelet containerd; do
	restarts=$(systemctl show --value --property NRestarts $unit)
	echo $unit is $(systemctl is-active $unit) after $restarts restarts
	journalctl --no-pager --output cat --unit $unit | grep -B 2 'Main process exited' | tail -n 3 | cut -c -250
done`

// report keeps what is needed to understand a failure once the lab is gone. The nodes come first, as they
// answer even if the API server does not. The log ends with their digest, as a CI service may show only its end.
func (c *cluster) report(ctx context.Context, t testing.TB) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	var text, digest strings.Builder
	show := func(title, out string, err error) {
		if err != nil {
			out = err.Error()
		}
		fmt.Fprintf(&text, "===== %s\n%s\n", title, out)
	}
	for n := 1; n <= c.Nodes; n++ {
		for _, command := range []string{
			"journalctl --no-pager --lines 200 --unit shturval-update-*",
			"journalctl --no-pager --lines 200 --unit kubelet",
			"journalctl --no-pager --lines 100 --unit containerd",
		} {
			out, err := c.RunOnNode(ctx, n, strings.Fields(command)...)
			show(fmt.Sprintf("n%d: %s", n, command), out, err)
		}
		out, err := c.RunOnNode(ctx, n, "sh", "-c", unitsDigest)
		fmt.Fprintf(&digest, "n%d: %s\n", n, cmp.Or(strings.TrimSpace(out), fmt.Sprint(err)))
	}
	for _, command := range c.reportCommands(ctx) {
		out, err := c.Run(ctx, strings.Fields(command)...)
		show(command, out, err)
	}
	file := c.Path() + ".report"
	if err := os.WriteFile(file, []byte(text.String()), 0o600); err != nil {
		t.Error(err)
	}
	t.Logf("%s\nThat is also in %s.\n%s", &text, file, &digest)
}

func (c *cluster) reportCommands(ctx context.Context) []string {
	const kubectl = "kubectl --request-timeout 5s --namespace " + v1.Namespace
	commands := []string{
		kubectl + " get shturval --output yaml",
		kubectl + " get nodes,pods --all-namespaces --output wide",
		kubectl + " events",
		kubectl + " events --all-namespaces --types Warning",
		"helm list --all-namespaces",
	}
	// If this fails, the commands above say why.
	var pods corev1.PodList
	_ = c.api.List(ctx, &pods, client.InNamespace(v1.Namespace))
	for _, pod := range pods.Items {
		commands = append(commands, kubectl+" logs --tail 200 "+pod.Name)
		if pod.Spec.HostPID {
			commands = append(commands, kubectl+" get pod --output jsonpath={.status} "+pod.Name)
		}
		if s := pod.Status.ContainerStatuses; len(s) > 0 && s[0].RestartCount > 0 {
			commands = append(commands, kubectl+" logs --tail 100 --previous "+pod.Name)
		}
	}
	return commands
}
