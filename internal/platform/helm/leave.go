package helm

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Unfinished finds the releases with a revision of ours that is pending.
func (c Client) Unfinished(ctx context.Context) ([]Name, error) {
	return c.named(ctx, client.HasLabels{revisionLabel}, func(labels map[string]string) bool {
		return labels[revisionLabel] == labels["version"] && common.Status(labels["status"]).IsPending()
	})
}

// Abandon fails our pending revision of a release, which would bar every later upgrade. No updater may be running.
func (c Client) Abandon(name Name) error {
	s, err := c.open(name)
	if err != nil {
		return err
	}
	for _, r := range s.history {
		if !ours(r) || !r.Info.Status.IsPending() {
			continue
		}
		r.SetStatus(common.StatusFailed, "Interrupted by the removal of the updater")
		if err := s.config.Releases.Update(r); err != nil {
			return fmt.Errorf("unlock Helm release %s: %w", name, err)
		}
	}
	return nil
}

// OfChart sorts the releases of a namespace into those of a chart, whatever their state, and the others.
func (c Client) OfChart(ctx context.Context, namespace, chart string) (matching, others []Name, err error) {
	names, err := c.named(ctx, client.InNamespace(namespace), func(map[string]string) bool { return true })
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		s, err := c.open(name)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("read Helm release %s: %w", name, err)
		case len(s.history) > 0 && s.history[0].Chart.Name() == chart:
			matching = append(matching, name)
		case s.last() != nil:
			others = append(others, name)
		}
	}
	return matching, others, nil
}

// Uninstall is "helm uninstall --no-hooks".
func (c Client) Uninstall(name Name) error {
	s, err := c.open(name)
	if err != nil || len(s.history) == 0 {
		return err
	}
	uninstall := action.NewUninstall(s.config)
	uninstall.DisableHooks, uninstall.WaitStrategy, uninstall.DeletionPropagation = true, kube.HookOnlyStrategy, "background"
	if _, err := uninstall.Run(name.Name); err != nil {
		return fmt.Errorf("uninstall Helm release %s: %w", name, s.conceal(err))
	}
	return nil
}

// named goes by the labels of the revisions' Secrets.
func (c Client) named(ctx context.Context, where client.ListOption, wanted func(labels map[string]string) bool) (names []Name, err error) {
	err = eachRevision(ctx, c.Kube, where, func(name Name, secret *metav1.PartialObjectMetadata) {
		if wanted(secret.Labels) {
			names = append(names, name)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("list Helm releases: %w", err)
	}
	slices.SortFunc(names, Name.compare)
	return slices.Compact(names), nil
}
