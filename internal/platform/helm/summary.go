package helm

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
)

// RevisionSummary describes a revision without its values, manifest, notes or description, which can all hold secrets.
type RevisionSummary struct {
	Namespace    string    `json:"namespace"`
	Name         string    `json:"name"`
	Revision     int       `json:"revision"`
	Status       string    `json:"status,omitempty"`
	Updated      time.Time `json:"updated,omitzero"`
	Chart        string    `json:"chart,omitempty"`
	ChartVersion string    `json:"chartVersion,omitempty"`
	AppVersion   string    `json:"appVersion,omitempty"`
	// Error is why only the release's name is known.
	Error string `json:"error,omitempty"`
}

// Summarize describes the deployed and the latest revision of up to limit releases, and counts all. It needs only Config.
func (c Client) Summarize(ctx context.Context, limit int) (summaries []RevisionSummary, releases int, err error) {
	cluster, err := discover(ctx, c.Config)
	if err != nil {
		return nil, 0, err
	}
	stored, err := cluster.listStored(ctx, "")
	if err != nil {
		return nil, 0, err
	}
	names := slices.SortedFunc(maps.Keys(stored), Name.compare)
	found := parallel.Map(parallelReads, names[:min(len(names), limit)], func(name Name) []RevisionSummary {
		return cluster.summarize(ctx, name, stored[name])
	})
	return slices.Concat(found...), len(names), nil
}

func (c *cluster) summarize(ctx context.Context, name Name, revisions []storedRevision) (summaries []RevisionSummary) {
	h, err := c.readHistory(ctx, revisions)
	if err != nil {
		return []RevisionSummary{{Namespace: name.Namespace, Name: name.Name, Revision: revisions[len(revisions)-1].number, Error: err.Error()}}
	}
	for _, r := range h {
		summaries = append(summaries, RevisionSummary{
			Namespace: name.Namespace, Name: name.Name, Revision: r.Version, Status: r.Info.Status.String(), Updated: r.Info.LastDeployed,
			Chart: r.Chart.Metadata.Name, ChartVersion: r.Chart.Metadata.Version, AppVersion: r.Chart.Metadata.AppVersion,
		})
	}
	return summaries
}
