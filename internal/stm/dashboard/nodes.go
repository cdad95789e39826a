package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/cycle"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// listedNodes keeps a page small whatever the cluster's size. Those that need attention come first, and the filter finds the others.
const listedNodes = 25

// poolCard is a pool with its nodes. Pool is nil for the nodes that are in none.
type poolCard struct {
	Pool *v1.ShturvalNodePool
	// Updated counts the nodes that are on the version of a hop that is running.
	Size, Updated, Down int
	// Status is what the pool waits for, or has failed at.
	Status  badge
	Cycling bool
	Nodes   []nodeRow
	More    int
}

type nodeRow struct {
	Name, Kubelet string
	ControlPlane  bool
	State, Step   badge
	Blockers      []v1.DrainBlocker

	rank int
}

func poolCards(u *v1.ShturvalUpdate, nodes []kubeadm.Node, work []v1.ShturvalNodeOperation, pools []v1.ShturvalNodePool, filter string) (cards []poolCard) {
	b, operations, target := budget.New(pools, nodes, nil), map[string]*v1.ShturvalNodeOperation{}, ""
	if s := u.Status; s.Floor != s.CurrentVersion && len(s.History) > 0 {
		target = s.History[0].Kubernetes
	}
	for i := range work {
		operations[work[i].Name] = &work[i]
	}
	for _, pool := range b.Pools {
		cards = append(cards, newPoolCard(pool.Object))
	}
	cards = append(cards, poolCard{})
	add := func(row nodeRow, pools []string, updated bool) {
		for i := range cards {
			if card := &cards[i]; card.Pool == nil && len(pools) == 0 || card.Pool != nil && slices.Contains(pools, card.Pool.Name) {
				card.add(row, updated, filter)
			}
		}
	}
	for _, n := range nodes {
		behind := n.Behind(target)
		add(describeNode(n, operations[n.Name], behind), b.PoolsOf(n.Name), target != "" && !behind)
		delete(operations, n.Name)
	}
	for _, op := range work {
		if operations[op.Name] != nil && op.Status.Machine != nil {
			add(nodeRow{Name: op.Name, State: badge{Tone: "quiet", Text: "Gone"}}.with(&op), op.Status.Machine.Pools, false)
		}
	}
	for i := range cards {
		cards[i].trim()
	}
	return slices.DeleteFunc(cards, func(card poolCard) bool { return card.Pool == nil && card.Size == 0 })
}

func newPoolCard(pool *v1.ShturvalNodePool) poolCard {
	card := poolCard{Pool: pool, Cycling: admin.Cycling(pool)}
	if outcome := report.Of(pool.Status.Conditions); pool.Status.Cycle.Active() {
		card.Status = badge{tone(string(pool.Status.Cycle.State)), "Cycle " + strings.ToLower(string(pool.Status.Cycle.State)), cycle.Outcome(pool, time.Now()).Message}
	} else if outcome.IsStalled() {
		card.Status = badge{"bad", words(outcome.Reason), outcome.Message}
	}
	return card
}

func (c *poolCard) add(row nodeRow, updated bool, filter string) {
	if c.Size++; updated {
		c.Updated++
	}
	if row.State.Tone == "bad" {
		c.Down++
	}
	if strings.Contains(row.Name, strings.ToLower(strings.TrimSpace(filter))) {
		c.Nodes = append(c.Nodes, row)
	}
}

func (c *poolCard) trim() {
	slices.SortStableFunc(c.Nodes, func(a, b nodeRow) int { return cmp.Compare(b.rank, a.rank) })
	c.More = max(0, len(c.Nodes)-listedNodes)
	c.Nodes = c.Nodes[:len(c.Nodes)-c.More]
}

// The ranks of the nodes, from the least in need of attention.
const (
	rankCordoned = iota + 1
	rankDown
	rankWorkedOn
	rankStalled
)

func describeNode(n kubeadm.Node, op *v1.ShturvalNodeOperation, behind bool) nodeRow {
	row := nodeRow{Name: n.Name, ControlPlane: n.ControlPlane, State: badge{Tone: "good", Text: "Ready"}}
	if n.Kubelet != nil {
		row.Kubelet = n.Kubelet.String()
	}
	if !n.Ready {
		row.State, row.rank = badge{Tone: "bad", Text: "Not Ready"}, rankDown
	} else if n.Cordoned {
		row.State, row.rank = badge{Tone: "warn", Text: "Cordoned"}, rankCordoned
	}
	if op != nil {
		return row.with(op)
	} else if behind {
		row.Step = badge{Tone: "quiet", Text: "Waits for its turn"}
	}
	return row
}

func (row nodeRow) with(op *v1.ShturvalNodeOperation) nodeRow {
	outcome := report.Of(op.Status.Conditions)
	row.Step, row.rank = badge{"busy", string(op.Spec.Reason) + ": " + strings.ToLower(words(string(cmp.Or(op.Status.Step, v1.StepPending)))), outcome.Message}, rankWorkedOn
	if outcome.IsStalled() {
		row.Step.Tone, row.rank = "bad", rankStalled
	} else if len(op.Status.Blockers) > 0 {
		row.Step.Detail = ""
	}
	row.Blockers = op.Status.Blockers
	return row
}
