package helm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const releaseGoes = "its release is removed"

// Remove uninstalls a Helm release, even if it is pending or its delete hooks fail. What holds data stays.
func (c Client) Remove(ctx context.Context, name Name, timeout time.Duration) (Result, error) {
	s, err := c.open(name)
	if err != nil || s.last() == nil {
		return Result{}, err
	}
	cluster, err := discover(ctx, c.Config)
	if err != nil {
		return Result{}, err
	}
	if manager, err := cluster.managerOf(ctx, s.live()); err != nil || manager != "" {
		return Result{Left: managedBy(manager)}, err
	}
	if err := s.narrowManifest(ctx, cluster); err != nil {
		return Result{}, err
	}
	uninstall := action.NewUninstall(s.config)
	uninstall.WaitStrategy, uninstall.Timeout, uninstall.DeletionPropagation = kube.HookOnlyStrategy, timeout, "background"
	if _, err := uninstall.Run(name.Name); err != nil {
		slog.New(c.Log).WarnContext(ctx, "uninstall failed; going on without hooks", "release", name.String(), "error", s.conceal(err))
		// Helm's IgnoreNotFound would also pass over an API server that is down.
		if s, err = c.open(name); err != nil || s.last() == nil {
			return Result{Changed: true}, err
		}
		uninstall.DisableHooks = true
		if _, err := uninstall.Run(name.Name); err != nil {
			return Result{}, s.conceal(err)
		}
	}
	return Result{Changed: true}, nil
}

// narrowManifest makes the latest revision list what the uninstall is to delete. That includes the objects
// of the deployed revision, which an interrupted upgrade leaves behind. It excludes what holds data, and
// kinds that the cluster no longer serves, at which Helm would give up.
func (s *session) narrowManifest(ctx context.Context, cluster *cluster) error {
	last := s.last()
	objects, err := objectsOf(last, s.live().Manifest)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(flatten(objects), hasKeepPolicy)
	stay, err := cluster.spare(ctx, s.name, objects, releaseGoes)
	if err != nil {
		return err
	}
	var documents []string
	listed := map[operands.Ref]bool{}
	for _, o := range objects {
		gvk, id := o.GroupVersionKind(), cluster.idOf(o)
		mapping, err := stayingMapping(cluster.mapper, gvk)
		if listed[id] || holdsData(o.Kind) || stay.has(id) || meta.IsNoMatchError(err) {
			continue
		}
		if err == nil && mapping.GroupVersionKind != gvk {
			o, err = o.as(mapping.GroupVersionKind)
		}
		if err != nil {
			return fmt.Errorf("prepare the removal of %s %s: %w", o.Kind, o.Name, err)
		}
		listed[id] = true
		documents = append(documents, o.text)
	}
	// The hooks are judged by the whole manifest, as a script of theirs may be among what stays.
	if err := errors.Join(s.secure(ctx, stay), s.narrowHooks(ctx, cluster)); err != nil {
		return err
	}
	last.Manifest = strings.Join(documents, "\n---\n")
	return s.config.Releases.Update(last)
}

// narrowHooks takes from the latest revision the delete hooks that hold data, and those that would delete some.
func (s *session) narrowHooks(ctx context.Context, cluster *cluster) error {
	last := s.last()
	hooks, _ := parse(hooksOn(last.Hooks, release.HookPreDelete, release.HookPostDelete), s.name.Namespace) // Helm has parsed them.
	stay, err := cluster.spareHooks(ctx, s.name, hooks)
	if err != nil {
		return err
	}
	all := flatten(slices.Concat(hooks, manifestOf(last)))
	last.Hooks = slices.DeleteFunc(last.Hooks, func(hook *release.Hook) bool {
		objects, _ := parse(hook.Manifest, s.name.Namespace)
		return slices.ContainsFunc(objects, func(o object) bool { return stay.has(cluster.idOf(o)) || destroys(o, all) != "" })
	})
	return s.secure(ctx, stay)
}
