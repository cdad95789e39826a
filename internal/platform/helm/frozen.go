package helm

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// frozenFields are the places of a workload that pinning may change, and that cannot change once it exists.
var frozenFields = map[schema.GroupKind][]string{
	{Group: "batch", Kind: "Job"}:        {"spec", "template"},
	{Kind: "Pod"}:                        {"spec"},
	{Group: "apps", Kind: "StatefulSet"}: {"spec", "volumeClaimTemplates"},
}

// spelling matches what pinning may put around an image's name and tag.
var spelling = regexp.MustCompile(`[\w.:-]+/|@sha256:[0-9a-f]{64}`)

// pin pins images, and then takes that back where the API server would refuse the change.
func (s *session) pin(ctx context.Context, manifests string, p pins) (string, error) {
	plain, err := parse(manifests, s.name.Namespace)
	if err != nil {
		return "", err
	}
	if manifests, err = p.rewrite(manifests); err != nil {
		return "", err
	}
	pinned, err := parse(manifests, s.name.Namespace)
	if err != nil {
		return "", err
	}
	for _, o := range pinned {
		kept, _, err := withLiveImages(ctx, s.Kube, o, plain)
		if err != nil {
			return "", err
		}
		if kept.text != o.text {
			manifests = strings.Replace(manifests, o.text, kept.text, 1)
		}
	}
	return manifests, nil
}

// keepFrozen returns the objects of a draft's manifest as the post-renderer leaves them.
func (f *forecast) keepFrozen(ctx context.Context, t *tracked, d *draft) ([]object, error) {
	objects, err := parse(d.Manifest, t.name.Namespace)
	if err != nil {
		return nil, err
	}
	plain := d.applied()
	for i, o := range objects {
		id, outdated := f.cluster.idOf(o), false
		if f.ahead[id].replaces() {
			continue
		}
		if objects[i], outdated, err = withLiveImages(ctx, f.cluster.reader, o, plain); err != nil {
			return nil, unreadError{err}
		} else if outdated {
			f.note(v1.CheckChartObjects, v1.ReasonJobKept, id.String(), "", "exists and cannot change, so it does not run with the chart's new image; delete it first if it should")
		}
	}
	return objects, nil
}

// withLiveImages returns a pinned object with the live one's images in its frozen fields. outdated is true if a Job thereby misses a new image.
// plain holds the chart's objects and hooks before pinning.
func withLiveImages(ctx context.Context, c client.Reader, o object, plain []object) (kept object, outdated bool, err error) {
	id := o.id()
	path := frozenFields[id.GroupKind]
	if path == nil || o.Name == "" || isHook(o) {
		return o, false, nil
	}
	i := slices.IndexFunc(plain, func(p object) bool {
		return p.TypeMeta == o.TypeMeta && p.id() == id && !isHook(p)
	})
	if i < 0 || mayDelete(hooksAt(release.HookPreUpgrade, plain), o.Kind) {
		return o, false, nil
	}
	live, err := readObject(ctx, c, o.GroupVersionKind(), id.Key())
	if err != nil {
		return o, false, fmt.Errorf("read %s: %w", id, err)
	}
	if live == nil {
		return o, false, nil
	}
	wanted, err := o.decode(id)
	unpinned, unpinnedErr := plain[i].decode(id)
	if err != nil || unpinnedErr != nil {
		return o, false, nil //nolint:nilerr // Helm says what is wrong with it.
	}
	at := func(u *unstructured.Unstructured) any {
		value, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
		return value
	}
	m := merger{job: o.Kind == "Job"}
	if m.merge("", at(wanted), at(unpinned), at(live)); m.kept {
		text, err := yaml.Marshal(wanted)
		o.text = string(text)
		return o, m.outdated, err
	}
	return o, false, nil
}

// merger walks an object's pinned, unpinned and live forms side by side.
type merger struct{ job, kept, outdated bool }

// merge changes tables and lists in place, and returns the value to keep.
func (m *merger) merge(key string, wanted, unpinned, live any) any {
	switch w := wanted.(type) {
	case map[string]any:
		u, _ := unpinned.(map[string]any)
		l, _ := live.(map[string]any)
		for name := range w {
			w[name] = m.merge(name, w[name], u[name], l[name])
		}
	case []any:
		for i := range w {
			w[i] = m.merge("", w[i], counterpart(unpinned, i, w[i]), counterpart(live, i, w[i]))
		}
	case string:
		if l, is := live.(string); is && l != w && m.keeps(key, w, l, unpinned == live) {
			m.kept = true
			return l
		}
	}
	return wanted
}

func (m *merger) keeps(key, wanted, live string, asChartHasIt bool) bool {
	respelled := strings.Contains(wanted+live, "@sha256:") && spelling.ReplaceAllString(wanted, "") == spelling.ReplaceAllString(live, "")
	if asChartHasIt || respelled {
		return true
	}
	image := m.job && key == "image"
	m.outdated = m.outdated || image
	return image
}

// counterpart finds a list's item by its name if it has one, as a webhook may have added containers and variables.
func counterpart(list any, i int, item any) any {
	items, _ := list.([]any)
	if name := nameOf(item); name != "" {
		i = slices.IndexFunc(items, func(other any) bool { return nameOf(other) == name })
	}
	if i < 0 || i >= len(items) {
		return nil
	}
	return items[i]
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
