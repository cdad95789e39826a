//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const reportTimeout = time.Minute

// report logs what is needed to understand a failure once the lab is gone. The nodes come
// first, as they answer even if the API server does not.
func (c *cluster) report(ctx context.Context, t testing.TB) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	show := func(title, out string, err error) {
		if err != nil {
			out = err.Error()
		}
		t.Logf("===== %s\n%s", title, out)
	}
	for n := 1; n <= c.Nodes; n++ {
		for _, command := range []string{
			"journalctl --no-pager --lines 200 --unit shturval-update-*",
			"journalctl --no-pager --lines 15 --unit kubelet",
		} {
			out, err := c.RunOnNode(ctx, n, strings.Fields(command)...)
			show(fmt.Sprintf("n%d: %s", n, command), out, err)
		}
	}
	for _, command := range c.reportCommands(ctx) {
		out, err := c.Run(ctx, strings.Fields(command)...)
		show(command, out, err)
	}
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
