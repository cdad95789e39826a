//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/test/lab"
)

// ownRelease is a Helm release of the ordinary cluster, in a namespace of its name, and the administrator's values.
type ownRelease struct {
	name, greeting string
	flags          []string
}

var ownReleases = []ownRelease{
	{"web", "welcome to the shop", []string{"--set", "replicas=2"}},
	{"agent", "reporting for rack 7", nil},
}

// startOrdinaryCluster makes a cluster that knows nothing of the updater, beside an empty mirror.
func startOrdinaryCluster(ctx context.Context, t testing.TB) *cluster {
	c := &cluster{}
	timed(t, "start the lab", func() { c.startLab(ctx, t) })
	timed(t, "start the internet", func() { must(t, c.StartInternet(ctx, oldKubernetes, newKubernetes)) })
	timed(t, "create the cluster", func() { must(t, c.CreateOrdinaryCluster(ctx, oldKubernetes)) })
	c.attach(ctx, t)
	timed(t, "install the Helm releases", func() {
		c.mustRun(ctx, t, "helm", "repo", "add", "stable", lab.ChartRepository)
		for _, r := range ownReleases {
			c.mustRun(ctx, t, append([]string{
				"helm", "install", r.name, "stable/" + r.name, "--version", lab.OldApp,
				"--namespace", r.name, "--create-namespace", "--wait", "--set", "greeting=" + r.greeting,
			}, r.flags...)...)
		}
	})
	return c
}

// releasesAnswer finds each release's Service through CoreDNS, from each node, and wants the administrator's greeting.
func (c *cluster) releasesAnswer(ctx context.Context) error {
	for n := 1; n <= lab.Nodes; n++ {
		for _, r := range ownReleases {
			got, err := c.fetch(ctx, nodeName(n), r.name+"."+r.name+".svc.cluster.local.")
			if err != nil {
				return fmt.Errorf("ask %s from %s: %w", r.name, nodeName(n), err)
			}
			if got != r.greeting {
				return fmt.Errorf("%s answers %q, want %q", r.name, got, r.greeting)
			}
		}
	}
	return nil
}

func (c *cluster) fetch(ctx context.Context, node, host string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	addresses, err := c.ResolverOn(node).LookupIP(ctx, "ip4", host)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addresses[0].String(), nil)
	if err != nil {
		return "", err
	}
	response, err := c.ClientOn(node).Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return strings.TrimSpace(string(body)), err
}

func nodeName(n int) string { return fmt.Sprintf("n%d", n) }
