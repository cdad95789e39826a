//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/test/lab"
)

// ownRelease is a Helm release of the ordinary cluster, in a namespace of its name.
type ownRelease struct {
	name string
	// next is its chart's version after the update.
	next string
	// service answers with the greeting.
	service string
	values  ownValues
}

// ownValues are the administrator's.
type ownValues struct {
	Greeting string `json:"greeting"`
	Replicas int    `json:"replicas,omitempty"`
}

var ownReleases = []ownRelease{
	{"web", lab.NewApp, "web.web", ownValues{Greeting: "welcome to the shop", Replicas: 2}},
	{"agent", lab.OldApp, "agent.agent", ownValues{Greeting: "reporting for rack 7"}},
	{"store", lab.NewApp, "main." + operandNamespace, ownValues{Greeting: "open all hours"}},
}

// startOrdinaryCluster makes a cluster that knows nothing of the updater, beside an empty mirror.
func startOrdinaryCluster(ctx context.Context, t testing.TB) *cluster {
	c := &cluster{Shape: usualShape}
	timed(t, "start the lab", func() { c.startLab(ctx, t, lab.Ordinary) })
	timed(t, "start the internet", func() { must(t, c.StartInternet(ctx, oldKubernetes, newKubernetes)) })
	timed(t, "create the cluster", func() { must(t, c.CreateOrdinaryCluster(ctx, oldKubernetes)) })
	c.attach(ctx, t)
	timed(t, "install the Helm releases", func() {
		c.mustRun(ctx, t, "helm", "repo", "add", "stable", lab.ChartRepository)
		c.mustRun(ctx, t, "helm", "install", "coredns", "stable/coredns", "--namespace", "kube-system", "--wait")
		for _, r := range ownReleases {
			values, err := json.Marshal(r.values)
			must(t, err)
			c.mustRun(ctx, t, "helm", "install", r.name, "stable/"+r.name, "--version", lab.OldApp,
				"--namespace", r.name, "--create-namespace", "--wait", "--set-json", string(values))
		}
	})
	var err error
	c.ownAddOns, err = c.addOns(ctx)
	must(t, err)
	return c
}

// releasesAnswer finds each release's Service through CoreDNS, from each node, and wants the administrator's greeting.
func (c *cluster) releasesAnswer(ctx context.Context) error {
	for n := 1; n <= lab.Nodes; n++ {
		for _, r := range ownReleases {
			got, err := c.fetch(ctx, nodeName(n), r.service+".svc.cluster.local.")
			if err != nil {
				return fmt.Errorf("ask %s from %s: %w", r.name, nodeName(n), err)
			}
			if got != r.values.Greeting {
				return fmt.Errorf("%s answers %q, want %q", r.name, got, r.values.Greeting)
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
