//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	drainedNode, otherNode = "n2", "n3"
	kubectlDrain           = "kubectl drain " + drainedNode + " --ignore-daemonsets --timeout 60s"
	stmDrain               = "stm node drain " + drainedNode
)

// trial is one way to drain a node.
type trial struct {
	name, command string
	budgets       bool
}

var trials = []trial{
	{"`kubectl drain`, no PDBs", kubectlDrain, false},
	{"`kubectl drain`, PDBs", kubectlDrain, true},
	{"`stm node drain`, PDBs", stmDrain, true},
}

// BenchmarkDrain prints the table of docs/figures.md.
func BenchmarkDrain(b *testing.B) {
	ctx := interruptible(b)
	c := startCluster(ctx, b)
	must(b, eventually(ctx, 3*time.Minute, c.isAdopted))
	// The platform's pods leave first, so that each trial moves the same pods.
	b.Log(c.shell(ctx, b, stmDrain+" --dry-run && "+stmDrain+" && stm node uncordon "+drainedNode))
	for b.Loop() {
		table := "| Drain | Time to drain | Replicas | Fewest ready endpoints | Time with too few | Failed requests |\n|---|---|---|---|---|---|\n"
		for _, tr := range trials {
			c.arrange(ctx, b, tr.budgets)
			table += c.try(ctx, b, tr)
			c.clear(ctx, b)
		}
		fmt.Print("\n", table, "\n")
	}
}

// shell returns the progress that the commands print along with their results.
func (c *cluster) shell(ctx context.Context, b *testing.B, script string) string {
	return c.mustRun(ctx, b, "sh", "-c", "exec 2>&1; "+script)
}

// arrange puts the larger half of each application on the node to be drained.
func (c *cluster) arrange(ctx context.Context, b *testing.B, budgets bool) {
	c.mustRun(ctx, b, "kubectl", "cordon", otherNode)
	for _, app := range applications {
		half := (app.replicas + 1) / 2
		c.deploy(ctx, b, app, half)
		c.awaitPlaced(ctx, b, app, drainedNode, half)
	}
	c.shell(ctx, b, "kubectl cordon "+drainedNode+" && kubectl uncordon "+otherNode)
	for _, app := range applications {
		must(b, c.api.Update(ctx, app.deployment(app.replicas)))
		c.awaitPlaced(ctx, b, app, otherNode, app.replicas/2)
		if budgets {
			must(b, c.api.Create(ctx, app.budget()))
		}
	}
	c.mustRun(ctx, b, "kubectl", "uncordon", drainedNode)
}

func (c *cluster) awaitPlaced(ctx context.Context, b *testing.B, app application, node string, want int32) {
	must(b, eventually(ctx, time.Minute, func(ctx context.Context) error { return c.holds(ctx, node, app, want) }))
}

func (c *cluster) holds(ctx context.Context, node string, app application, want int32) error {
	pods, err := c.podsOf(ctx, app, client.MatchingFields{"spec.nodeName": node})
	if err == nil && len(pods) != int(want) {
		return fmt.Errorf("%s holds %d pods of %s, want %d", node, len(pods), app.name, want)
	}
	return err
}

// try returns a row for each application.
func (c *cluster) try(ctx context.Context, b *testing.B, tr trial) (rows string) {
	var took string
	measured := c.measure(ctx, b, func() {
		b.Log(c.shell(ctx, b, stmDrain+" --dry-run"))
		took = c.timeDrain(ctx, b, tr.command)
	})
	lead := tr.name + " | " + took
	for _, m := range measured {
		must(b, m.complete())
		rows += fmt.Sprintf("| %s | %d | %d | %.0f s | %d of %d |\n", lead, m.replicas, m.endpoints.fewest(),
			m.endpoints.timeBelow(int(m.replicas)).Seconds(), len(m.traffic.failures), m.traffic.requests)
		lead = "|"
	}
	return rows
}

func (c *cluster) timeDrain(ctx context.Context, b *testing.B, command string) string {
	start := time.Now()
	out, err := c.Run(ctx, "sh", "-c", command+" 2>&1")
	took := fmt.Sprintf("%.0f s", time.Since(start).Seconds())
	b.Logf("%s\n%s", command, out)
	if err != nil && strings.Contains(out, "would violate the pod's disruption budget") {
		return "Gave up after " + took
	}
	must(b, err)
	for _, app := range applications {
		must(b, c.holds(ctx, drainedNode, app, 0))
	}
	return took
}

func (c *cluster) clear(ctx context.Context, b *testing.B) {
	b.Log(c.shell(ctx, b, "stm node uncordon "+drainedNode))
	for _, app := range applications {
		must(b, errors.Join(c.api.Delete(ctx, app.deployment(0)), c.api.Delete(ctx, app.service()), client.IgnoreNotFound(c.api.Delete(ctx, app.budget()))))
	}
	for _, app := range applications {
		c.awaitPlaced(ctx, b, app, drainedNode, 0)
		c.awaitPlaced(ctx, b, app, otherNode, 0)
	}
}
