package status

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestEachFieldHasOneOwner(t *testing.T) {
	for kind, owners := range map[reflect.Type][]Owner{
		reflect.TypeFor[v1.ShturvalUpdateStatus]():   {Update, Health, Repair},
		reflect.TypeFor[v1.ShturvalNodePoolStatus](): {NodePool, Cycle, Repair},
	} {
		for field := range kind.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			own := slices.DeleteFunc(slices.Clone(owners), func(o Owner) bool { return !slices.Contains(o.fields, name) })
			if len(own) != 1 && name != conditionsField {
				t.Errorf("%s.%s has the owners %v", kind.Name(), name, own)
			}
		}
	}
}
