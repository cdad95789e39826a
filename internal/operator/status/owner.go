// Package status gives each field of a status that several controllers write one owner, who writes it by server-side apply.
package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Owner is a field manager, with the fields of a status and the types of the conditions that are its own.
type Owner struct {
	manager            string
	fields, conditions []string
}

// The owners of the status of the ShturvalUpdate and of a ShturvalNodePool. The other kinds have one writer each.
var (
	Update = Owner{"update", []string{
		"observedGeneration", "phase", "currentVersion", "floor", "target", "route", "stages", "nodes", "history",
		"etcdSnapshots", "cancelled", "lateNodes", "preflight",
	}, report.Conditions}
	Health   = Owner{"health", []string{"health"}, nil}
	Repair   = Owner{"repair", []string{"repairs", "owners"}, []string{v1.ConditionTemplatesOutdated}}
	NodePool = Owner{"nodepool", []string{"observedGeneration", "nodes", "unavailable", "maxUnavailable"}, report.Conditions}
	Cycle    = Owner{"cycle", []string{"cycle"}, nil}
)

const conditionsField = "conditions"

// applied is what an owner sends. Which fields it has depends on the owner, so they stay as they are encoded.
type applied struct {
	metav1.TypeMeta
	Metadata struct {
		Name string `json:"name"`
		// UID spares a later object of that name.
		UID types.UID `json:"uid"`
	} `json:"metadata"`
	Status map[string]json.RawMessage `json:"status"`
}

func (o Owner) name() string { return v1.Name + "/" + o.manager }

// Apply stores the owner's part of an object's status, and reads the object back. An object that is gone is no error.
func (o Owner) Apply(ctx context.Context, c client.Client, object client.Object) error {
	body, err := o.part(object, c.Scheme())
	if err == nil {
		err = o.adopt(ctx, c, object)
	}
	if err == nil {
		err = c.Status().Patch(ctx, object, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner(o.name()), client.ForceOwnership)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the status of %s: %w", object.GetName(), err)
	}
	return nil
}

func (o Owner) part(object client.Object, scheme *runtime.Scheme) ([]byte, error) {
	var (
		part  applied
		typed struct {
			Status struct{ Conditions []metav1.Condition }
		}
	)
	kind, err := apiutil.GVKForObject(object, scheme)
	whole, encodeErr := json.Marshal(object)
	if err := errors.Join(err, encodeErr, json.Unmarshal(whole, &part), json.Unmarshal(whole, &typed)); err != nil {
		return nil, err
	}
	part.SetGroupVersionKind(kind)
	maps.DeleteFunc(part.Status, func(field string, _ json.RawMessage) bool { return !slices.Contains(o.fields, field) })
	if own := slices.DeleteFunc(typed.Status.Conditions, func(c metav1.Condition) bool { return !slices.Contains(o.conditions, c.Type) }); len(own) > 0 {
		if part.Status[conditionsField], err = json.Marshal(own); err != nil {
			return nil, err
		}
	}
	if part.Status == nil {
		part.Status = map[string]json.RawMessage{}
	}
	return json.Marshal(part)
}
