package install

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// SplitKeys returns each public key of a PEM text in one spelling, so that keys can be compared as text.
func SplitKeys(text string) []string { return safetext.PEMBlocks([]byte(text), "PUBLIC KEY") }

// trustedKeys adds the given keys to the channel's. Taking one away is an edit of the channel.
func (p *Plan) trustedKeys() (keys []string) {
	if ch := p.found.channel; ch != nil {
		keys = slices.Clone(ch.Spec.PublicKeys)
	}
	for _, key := range p.opts.Keys {
		if !slices.Contains(SplitKeys(strings.Join(keys, "\n")), key) {
			keys = append(keys, key)
		}
	}
	return keys
}

type specPatch struct {
	kind   string
	object client.Object
	patch  client.Patch
}

func (p *Plan) planSpecs(ctx context.Context) error {
	values := p.values()
	if ch := p.found.channel; ch != nil {
		spec, _ := values["channel"].(map[string]any)
		delete(spec, "publicKey")
		// An empty text is no valid name, and a zero value would differ from an absent one.
		for key, value := range spec {
			if value == "" || value == false {
				spec[key] = nil
			}
		}
		if err := p.planSpec(ctx, "channel", ch, &v1.ShturvalUpdateChannel{}, spec); err != nil {
			return err
		}
	}
	if spec, _ := values["update"].(map[string]any); p.found.update != nil && len(spec) > 0 {
		return p.planSpec(ctx, "ShturvalUpdate", p.found.update, &v1.ShturvalUpdate{}, spec)
	}
	return nil
}

// planSpec lets the API server say, in a dry run, whether a patch is valid and which fields it changes. after is empty.
func (p *Plan) planSpec(ctx context.Context, kind string, object, after client.Object, spec map[string]any) error {
	text, err := json.Marshal(map[string]any{"spec": spec})
	if err != nil {
		return err
	}
	patch := client.RawPatch(types.MergePatchType, text)
	after.SetNamespace(object.GetNamespace())
	after.SetName(object.GetName())
	if err := p.cluster.Patch(ctx, after, patch, client.DryRunAll); err != nil {
		return admin.Refusal("change the "+kind, err)
	}
	difference, err := client.MergeFrom(object).Data(after)
	if err != nil {
		return err
	}
	var changed struct{ Spec map[string]json.RawMessage }
	if err := json.Unmarshal(difference, &changed); err != nil || len(changed.Spec) == 0 {
		return err
	}
	p.change("Change %s of the %s", strings.Join(slices.Sorted(maps.Keys(changed.Spec)), ", "), kind)
	p.patches = append(p.patches, specPatch{kind, object, patch})
	return nil
}

func (p *Plan) applySpecs(ctx context.Context) error {
	for _, s := range p.patches {
		if err := p.cluster.Patch(ctx, s.object, s.patch); err != nil {
			return fmt.Errorf("change the %s: %w", s.kind, err)
		}
	}
	return nil
}
