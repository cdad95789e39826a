package helm

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Single keeps a chart from being installed beside a release of it that has another name.
type Single struct {
	// Besides holds the releases that the platform knows under their names. They are no copies, whatever their chart.
	Besides []Name
	// Needed is true if other services depend on it. An application in another namespace would not serve them.
	Needed bool
}

// copies returns the releases that may be the wanted one under another name.
func (w Wanted) copies(releases []*tracked) (copies []Name) {
	for _, t := range releases {
		if t.name == w.Name || t.last() == nil || t.live().Chart.Name() != w.Chart.Name || slices.Contains(w.Single.Besides, t.name) {
			continue
		}
		if !w.Single.Needed || t.name.Namespace == w.Name.Namespace || isAddOn(t.live()) {
			copies = append(copies, t.name)
		}
	}
	return copies
}

func installedAs(copies []Name) string {
	var each []string
	for _, name := range copies {
		each = append(each, name.String())
	}
	return "is not installed, as its chart is there as Helm release " + report.Names(each)
}

// elsewhere says why a release that is not installed stays so, if its chart is there under another name.
func (s *session) elsewhere(ctx context.Context, w Wanted) (string, error) {
	if s.last() != nil || w.Single == nil {
		return "", nil
	}
	cluster, err := discover(ctx, s.Config)
	if err != nil {
		return "", err
	}
	stored, err := cluster.listStored(ctx, "")
	if err != nil {
		return "", fmt.Errorf("list Helm releases: %w", err)
	}
	releases, err := parallel.Gather(ctx, parallelReads, slices.SortedFunc(maps.Keys(stored), Name.compare), func(ctx context.Context, name Name) (*tracked, error) {
		h, err := cluster.readHistory(ctx, stored[name])
		if isUnread(err) {
			return nil, fmt.Errorf("read Helm release %s: %w", name, err)
		}
		// Somebody else's damaged release must not bar this one.
		return &tracked{name: name, history: h}, nil
	})
	if err != nil {
		return "", err
	}
	if copies := w.copies(releases); len(copies) > 0 {
		return installedAs(copies), nil
	}
	return "", nil
}

// elsewhere follows the session's.
func (f *forecast) elsewhere(t *tracked, s Step) string {
	if t.last() != nil || s.Single == nil {
		return ""
	}
	copies := s.copies(f.sortedReleases())
	if len(copies) == 0 {
		return ""
	}
	entry := func(n Name) string {
		return fmt.Sprintf("{name: %s, releaseName: %s, namespace: %s}", s.Service, n.Name, n.Namespace)
	}
	message := fmt.Sprintf("has the chart of service %s under another name; to update it, add %s to spec.services", s.Service, entry(copies[0]))
	if !s.Optional {
		message += ", or " + entry(s.Name) + " to install a second copy"
	}
	f.note(v1.CheckHelmReleases, v1.ReasonInstalledElsewhere, copies[0].object(), s.Service, message)
	f.releases[copies[0]].named = true
	return installedAs(copies)
}
