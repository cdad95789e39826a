// Package uninstall takes the updater out of a cluster, and undoes what its controllers were in the middle of.
// "stm uninstall" and the chart's delete hook share it. Each step reads the cluster afresh, so a second run resumes.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

const poll = 500 * time.Millisecond

// Options says how far to go.
type Options struct {
	// Purge also removes the CRDs and the namespace.
	Purge bool
	// Force goes past a host that is being changed, and a management cluster that cannot be seen.
	Force bool
	// Timeout bounds each step.
	Timeout time.Duration
	// OnProgress gets a line for each step, and for each thing that one waits for.
	OnProgress func(string)
}

// Uninstaller works on one cluster.
type Uninstaller struct {
	Options
	config  *rest.Config
	client  client.Client
	drainer drain.Drainer
	helm    helm.Client
}

// New sends no request yet.
func New(config *rest.Config, o Options) (*Uninstaller, error) {
	known, err := kubeclient.Scheme()
	if err != nil {
		return nil, err
	}
	c, err := client.New(config, client.Options{Scheme: known})
	if err != nil {
		return nil, err
	}
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Uninstaller{o, config, c, drain.New(clientset, c), helm.Client{Config: config, Kube: c, Log: slog.DiscardHandler}}, nil
}

// step is repeated until it returns no error.
type step struct {
	title string
	try   func(context.Context) error
}

// waiting is what a step has yet to see, with what to do if that never comes.
type waiting struct{ what, remedy string }

func (w waiting) Error() string { return w.what + "; " + w.remedy }

// Sweep stops the controllers and undoes their work in progress. It returns what it found once they had stopped.
func (u *Uninstaller) Sweep(ctx context.Context) (found *Plan, err error) {
	err = u.run(ctx,
		step{"Stopping the updater", u.stopControllers},
		step{"Letting the hosts finish", u.awaitHosts},
		step{"Looking at what is left", func(ctx context.Context) (err error) {
			found, err = u.Plan(ctx)
			return err
		}},
		// The nodes come before the machines, or we might lift a cordon that Cluster API has come to rely on.
		step{"Lifting cordons and taints", u.releaseNodes},
		step{"Ending the isolation of pods", u.releasePods},
		step{"Handing the machines back to Cluster API", u.releaseMachines},
		step{"Unlocking Helm releases", u.unlockReleases},
		step{"Removing node pods, operations and finalizers", u.releaseObjects},
	)
	if err != nil {
		return nil, fmt.Errorf("%w\nThe updater may be stopped. Uninstall again to carry on or, to keep it: kubectl -n %s scale deployment %s --replicas 1", err, v1.Namespace, v1.Name)
	}
	return found, nil
}

// Remove comes after Sweep, and does what Helm does after the hook.
func (u *Uninstaller) Remove(ctx context.Context) error {
	steps := []step{{"Uninstalling the chart", u.removeChart}}
	if u.Purge {
		steps = append(steps, step{"Deleting the CRDs", u.removeCRDs}, step{"Deleting the namespace", u.removeNamespace})
	}
	return u.run(ctx, steps...)
}

func (u *Uninstaller) run(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		u.OnProgress(s.title)
		if err := u.repeat(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// repeat outlasts errors too: the API server is away for a while if its host is the one that is being changed.
func (u *Uninstaller) repeat(ctx context.Context, s step) error {
	var last error
	shown := ""
	err := wait.PollUntilContextTimeout(ctx, poll, u.Timeout, true, func(context.Context) (bool, error) {
		if last = s.try(ctx); last == nil || apierrors.IsForbidden(last) || apierrors.IsUnauthorized(last) {
			return true, last
		}
		cause := last.Error()
		if w, ok := errors.AsType[waiting](last); ok {
			cause = w.what
		}
		if cause != shown && !apierrors.IsConflict(last) {
			shown = cause
			u.OnProgress("  waiting: " + cause)
		}
		return false, nil
	})
	if wait.Interrupted(err) && last != nil {
		return fmt.Errorf("after %s, %w", u.Timeout, last)
	}
	return err
}
