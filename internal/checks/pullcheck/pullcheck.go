// Package pullcheck proves that nodes can pull from the mirror, with short unprivileged pods on each: under the mirror's
// name, and under the original names that operators use. It also adds the redirects that those names need.
package pullcheck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	// atOnce spares the mirror and the API server.
	atOnce = 50
	// enoughFailures ends a round whose cause is plainly not one node's.
	enoughFailures = 50
)

// Request names what is to be proved.
type Request struct {
	// Image is one of the updater's, under the mirror's own name.
	Image string
	Names Names
	// Redirector is asked about a node that fails under one of the Names. It changes nothing there.
	Redirector Redirector
	Nodes      []kubeadm.Node
	// Owner takes the pods with it, should nobody else remove them.
	Owner *v1.ShturvalUpdate
	// Blocked is true if another check keeps the update from starting.
	Blocked bool
}

// Func answers a request.
type Func func(context.Context, Request) report.Findings

// Now returns a Func that tries every node, and waits for that.
func Now(c kubernetes.Interface) Func {
	return func(ctx context.Context, r Request) report.Findings {
		return findings(runner{c, byPlan, r.Owner}.round(ctx, r, func() {}))
	}
}

type result int

const (
	// untried is also the result of a request that the API server has failed.
	untried result = iota
	pulled
	failed
	// refused is a pod that admission or the kubelet will not run, which says nothing about pulls.
	refused
	// slow is a pod that has given no answer in time.
	slow
)

type verdict struct {
	node            kubeadm.Node
	result          result
	message, remedy string
	// toAdd names the registries whose redirect the node lacks, and the update will add.
	toAdd []string
}

func findings(verdicts []verdict) (found report.Findings) {
	lacking := map[string][]string{}
	for _, v := range verdicts {
		switch object := "Node " + v.node.Name; {
		case v.result == failed:
			found.Add(v1.CheckNodesPull, v1.ReasonNodeCannotPull, object, v.message, v.remedy)
		case v.result == refused, v.result == slow:
			found.Unknown(v1.CheckNodesPull, object, v.message)
		case v.result == untried && v.message != "":
			found.Unread(object, errors.New(v.message), v1.CheckNodesPull)
		}
		for _, registry := range v.toAdd {
			lacking[registry] = append(lacking[registry], v.node.Name)
		}
	}
	for _, registry := range slices.Sorted(maps.Keys(lacking)) {
		found.Note(v1.CheckNodesPull, v1.ReasonRedirectToBeAdded, "Registry "+registry, fmt.Sprintf(
			"a service pulls from it, so the update first redirects it to the mirror, and proves that, on %s", report.Names(lacking[registry])))
	}
	return found
}

// round tries each node of a request once.
func (r runner) round(ctx context.Context, req Request, onTried func()) []verdict {
	r.removeLeftovers(ctx)
	var failures atomic.Int32
	return parallel.Map(atOnce, req.Nodes, func(n kubeadm.Node) verdict {
		if failures.Load() >= enoughFailures {
			return verdict{node: n}
		}
		v := r.try(ctx, req, n)
		if v.result == failed {
			failures.Add(1)
		}
		onTried()
		return v
	})
}

func (r runner) try(ctx context.Context, req Request, n kubeadm.Node) verdict {
	v := verdict{node: n, remedy: "give its container runtime the mirror's address, CA and password: stm install does that, and again for nodes that have joined since"}
	if v.result, v.message = r.pullUpdater(ctx, n.Name, req.Image); v.result != pulled || len(req.Names) == 0 {
		return v
	}
	var lacking Names
	if v.result, v.message, lacking = r.pullNames(ctx, n.Name, req.Names); v.result != failed {
		return v
	}
	return r.dryRunPod(ctx, req.Redirector, n, lacking, v.message)
}

// dryRunPod asks whether the update will fix a node's failure to pull under some names.
func (r runner) dryRunPod(ctx context.Context, by Redirector, n kubeadm.Node, lacking Names, cause string) verdict {
	v := verdict{node: n, result: failed, message: cannotPull(lacking, cause)}
	var dry redirection
	switch {
	case len(lacking.only(standingOf(n).proved)) > 0:
		v.remedy = "it could before, so the update adds no redirect there; fix its runtime's settings, as by running stm install again"
		return v
	case by.Coming && runsContainerd(n):
		v.result, v.message = refused, fmt.Sprintf("it cannot pull %s yet. The update adds the redirect if stm install has set the node up, "+
			"and otherwise stops before it changes a service", lacking[lacking.registries()[0]])
		return v
	case by.Image == "":
		dry = redirection{result: refused, message: "this updater adds no redirects"}
	default:
		dry = r.redirect(ctx, n, by, lacking, true)
	}
	left := lacking.only(func(registry, _ string) bool { return !slices.Contains(dry.Added, registry) })
	switch {
	case dry.result == untried:
		return verdict{node: n, message: dry.message}
	case len(left) == 0:
		return verdict{node: n, result: pulled, toAdd: dry.Added}
	case left.registries()[0] != lacking.registries()[0]:
		v.message = cannotPull(left, "its runtime does not find it in the mirror")
	}
	v.remedy = dry.remedy(n, left, by.Channel.Repository)
	return v
}
