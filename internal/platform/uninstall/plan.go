package uninstall

import (
	"context"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/nodes/clusterapi"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

// Plan is what an uninstall finds to do. Its JSON is the output of "stm uninstall".
type Plan struct {
	// Releases are those of the updater's chart.
	Releases  []string `json:"releases,omitempty"`
	BusyHosts []string `json:"busyHosts,omitempty"`
	Cordoned  []string `json:"cordonedNodes,omitempty"`
	Tainted   []string `json:"taintedNodes,omitempty"`
	Isolated  []string `json:"isolatedPods,omitempty"`
	// Operations are named after their nodes.
	Operations []string `json:"operations,omitempty"`
	Hooked     []string `json:"hookedMachines,omitempty"`
	Borrowed   []string `json:"borrowed,omitempty"`
	Pending    []string `json:"pendingReleases,omitempty"`
	Purge      bool     `json:"purge"`
	// Warnings say what is left half done.
	Warnings []string `json:"warnings,omitempty"`
}

// Plan changes nothing. It fails for what would keep the uninstall from finishing.
func (u *Uninstaller) Plan(ctx context.Context) (*Plan, error) {
	p := &Plan{Purge: u.Purge}
	for _, fill := range []func(context.Context, *Plan) error{u.planReleases, u.planWork, u.planNodes, u.planRecord} {
		if err := fill(ctx, p); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (u *Uninstaller) planReleases(ctx context.Context, p *Plan) error {
	own, others, err := u.helm.OfChart(ctx, v1.Namespace, v1.Name)
	if err != nil {
		return err
	} else if u.Purge && len(others) > 0 {
		return fmt.Errorf("namespace %s also holds the Helm release %s; uninstall that, or leave out --purge", v1.Namespace, others[0].Name)
	}
	pending, err := u.helm.Unfinished(ctx)
	p.Releases, p.Pending = texts(own), texts(pending)
	for _, name := range pending {
		if name.Namespace != v1.Namespace {
			p.warn("The upgrade of Helm release %s is cut off; see: helm -n %s history %s", name, name.Namespace, name.Name)
		}
	}
	return err
}

func texts(names []helm.Name) (all []string) {
	for _, name := range names {
		all = append(all, name.String())
	}
	return all
}

func (u *Uninstaller) planWork(ctx context.Context, p *Plan) error {
	operations, err := u.operations(ctx)
	if err != nil {
		return err
	}
	for _, op := range operations {
		p.Operations = append(p.Operations, op.Name)
		if outcome := report.Of(op.Status.Conditions); op.Spec.Reason == v1.OperationMaintenance && op.Status.Step == v1.StepDraining {
			p.warn("The drain of node %s for maintenance is called off", op.Name)
		} else if op.Status.Step.ChangesHost() && outcome.IsStalled() {
			p.warn("The work on node %s has failed (%s), and its host stays as it is", op.Name, outcome.Reason)
		}
	}
	if p.BusyHosts, err = u.busyHosts(ctx); err != nil {
		return err
	} else if u.Force && len(p.BusyHosts) > 0 {
		p.warn("The work on the host of %s is not waited for", report.Names(p.BusyHosts))
		p.BusyHosts = nil
	}
	p.Isolated, err = u.drainer.Isolated(ctx)
	return err
}

func (u *Uninstaller) planNodes(ctx context.Context, p *Plan) error {
	m, err := u.machines(ctx)
	if err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := u.client.List(ctx, &nodes); err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	unfit := m.unfit()
	for _, node := range nodes.Items {
		if drain.CordonedByUs(&node) && unfit[node.Name] != "" {
			p.warn("Node %s stays cordoned, as %s; to end that: kubectl uncordon %[1]s", node.Name, unfit[node.Name])
		} else if drain.CordonedByUs(&node) {
			p.Cordoned = append(p.Cordoned, node.Name)
		}
		if drain.Tainted(&node) {
			p.Tainted = append(p.Tainted, node.Name)
		}
	}
	p.noteMachines(m)
	return u.keepsData(ctx, m)
}

func (p *Plan) noteMachines(m machines) {
	if m.unseen != nil {
		p.warn("Machines keep their hooks, and their owners what a cycle has changed: %v", m.unseen)
	}
	for _, machine := range m.Machines {
		if machine.Hooked(clusterapi.CycleHook) || machine.Hooked(clusterapi.RepairHook) {
			p.Hooked = append(p.Hooked, machine.Name)
		}
	}
	for _, owner := range m.Owners {
		if !owner.Borrowed() {
			continue
		}
		p.Borrowed = append(p.Borrowed, owner.String())
		if savedSpec, _ := owner.SavedSpec(); owner.FallsBack() {
			p.warn("%s goes back to template %s, as no new machine is healthy", owner, savedSpec.Former.Template)
		} else {
			p.warn("Cluster API replaces the outdated machines of %s by itself, with its own drain", owner)
		}
	}
}

func (u *Uninstaller) planRecord(ctx context.Context, p *Plan) error {
	rec, err := record.Load(ctx, u.client)
	if report.IsProblem(err) {
		return nil
	} else if err != nil {
		return err
	}
	if hop, unfinished := rec.Hop(); unfinished && u.Purge {
		p.warn("The update from %s to %s is unfinished, and the record of that is deleted", rec.Current, hop.Version)
	} else if unfinished {
		p.warn("The update from %s to %s is unfinished. A new installation takes it up, unless it is paused or cancelled", rec.Current, hop.Version)
	}
	return nil
}

// Write shows what is going to happen.
func (p *Plan) Write(w io.Writer) {
	fmt.Fprintln(w, "The updater is stopped and removed, with its RBAC permissions and its admission policies.")
	for _, line := range []struct {
		action string
		names  []string
	}{
		{"Wait for the hosts", p.BusyHosts},
		{"Uncordon", p.Cordoned},
		{"Remove taints from", p.Tainted},
		{"Put back or evict", p.Isolated},
		{"End the operations of", p.Operations},
		{"Lift the hooks of", p.Hooked},
		{"End the cycle of", p.Borrowed},
		{"Mark as failed", p.Pending},
		{"Uninstall", p.Releases},
	} {
		if len(line.names) > 0 {
			fmt.Fprintf(w, "  %-22s %s\n", line.action, report.Names(line.names))
		}
	}
	if p.Purge {
		fmt.Fprintf(w, "The CRDs are deleted, and namespace %s with all that is in it, the version record too.\n", v1.Namespace)
	} else {
		fmt.Fprintln(w, "The CRDs, their objects and the version record stay.")
	}
	fmt.Fprintln(w, "The services and the nodes' mirror settings stay, so keep the mirror running.")
	p.WriteWarnings(w)
}

// WriteWarnings shows what is left half done.
func (p *Plan) WriteWarnings(w io.Writer) {
	for _, warning := range p.Warnings {
		fmt.Fprintln(w, "Warning:", warning)
	}
}
