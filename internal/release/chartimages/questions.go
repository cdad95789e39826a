package chartimages

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shturval-updater/shturval-updater/internal/release/helmchart"
	"github.com/shturval-updater/shturval-updater/internal/release/images"
)

// Question is about an API that nothing has vouched for, and whose answer changes a chart's images.
type Question struct {
	// APIs has several entries where only all of them together do.
	APIs []string
	// Assumed is true if the chart was told that they are served.
	Assumed bool
	// Adds and Drops are the images that come and go with the other answer.
	Adds, Drops []string
}

// Questions follows Run.
func (c *Chart) Questions(ctx context.Context) (questions []Question) {
	if !helmchart.AsksAboutAPIs(c.Chart) {
		return nil
	}
	seen := sets.New[string]()
	for _, r := range c.renders {
		for _, q := range c.questionsOf(ctx, r) {
			if key := strings.Join(slices.Concat(q.APIs, q.Adds, q.Drops), " "); !seen.Has(key) {
				seen.Insert(key)
				questions = append(questions, q)
			}
		}
	}
	return questions
}

// questionsOf tries all answers at once first, as most charts only add a ServiceMonitor or the like.
func (c *Chart) questionsOf(ctx context.Context, r rendering) (questions []Question) {
	apis := helmchart.OpenQuestions(ctx, c.Chart, r.options)
	if len(apis) == 0 {
		return nil
	}
	together, err := c.otherwise(ctx, r, apis)
	if err == nil && !together.matters() {
		return nil
	}
	explained := sets.New[string]()
	for _, api := range apis {
		// Where a chart does not render, it runs no image either.
		if q, err := c.otherwise(ctx, r, []string{api}); err == nil && q.matters() {
			questions = append(questions, q)
			explained.Insert(q.Adds...).Insert(q.Drops...)
		}
	}
	together.Adds, together.Drops = slices.DeleteFunc(together.Adds, explained.Has), slices.DeleteFunc(together.Drops, explained.Has)
	if together.matters() {
		questions = append(questions, together)
	}
	return questions
}

func (q Question) matters() bool { return len(q.Adds)+len(q.Drops) > 0 }

func (c *Chart) otherwise(ctx context.Context, r rendering, apis []string) (Question, error) {
	manifests, err := helmchart.Otherwise(ctx, c.Chart, r.options, apis)
	if err != nil {
		return Question{}, err
	}
	found, err := images.Scan(manifests)
	if err != nil {
		return Question{}, err
	}
	before, after := refsOf(r.found), refsOf(found)
	return Question{
		APIs: apis, Assumed: !slices.ContainsFunc(apis, func(api string) bool { return !helmchart.Assumes(r.options, api) }),
		Adds: sets.List(after.Difference(before)), Drops: sets.List(before.Difference(after)),
	}, nil
}

func refsOf(found []images.Finding) sets.Set[string] {
	refs := sets.New[string]()
	for _, f := range found {
		refs.Insert(f.Ref)
	}
	return refs
}
