package record

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// Name is the name of the ConfigMap.
const Name = "shturval-update-record"

// The version has a key of its own, so that an administrator can correct one that was mistyped at installation.
const (
	versionKey  = "currentVersion"
	progressKey = "progress"
)

// Load reads the record. Nothing may begin on one from a cache: a stale record could repeat a hop.
func Load(ctx context.Context, c client.Reader) (*Record, error) {
	cm := &corev1.ConfigMap{}
	err := c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: Name}, cm)
	if apierrors.IsNotFound(err) {
		return nil, unknown("does not exist; set the chart's platformVersion value, and the updater creates it")
	}
	if err != nil {
		return nil, fmt.Errorf("read the version record: %w", err)
	}
	version, err := versionmap.ParseVersion(cm.Data[versionKey])
	if err != nil {
		return nil, unknown(fmt.Sprintf("has a bad %s: %v", versionKey, err))
	}
	r := &Record{Current: version.String(), stored: cm}
	if progress := cm.Data[progressKey]; progress != "" {
		if err := json.Unmarshal([]byte(progress), r); err != nil {
			return nil, unknown(fmt.Sprintf("has a damaged %s: %v; delete it, and the updater restores it from the ShturvalUpdate's status", progressKey, err))
		}
	}
	// The version was corrected by hand to the hop's or past it. Completing the hop would lower it again.
	if hop, ok := r.Hop(); ok {
		if begun, err := versionmap.ParseVersion(hop.Version); err == nil && !begun.GreaterThan(version) {
			r.History[0].Result, r.Stages = v1.HopSuperseded, nil
		}
	}
	return r, nil
}

func unknown(why string) error {
	return &report.Problem{
		Reason:  v1.ReasonInstalledVersionUnknown,
		Message: fmt.Sprintf("the version record, ConfigMap %s/%s, %s", v1.Namespace, Name, why),
	}
}

// Save writes the record if it has changed. It fails if somebody else has written it since Load.
func (r *Record) Save(ctx context.Context, c client.Writer) error {
	progress, err := json.Marshal(r)
	if err != nil {
		return fmt.Errorf("encode the version record: %w", err)
	}
	cm := r.stored.DeepCopy()
	if cm == nil {
		cm = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: Name}}
	}
	data := map[string]string{versionKey: r.Current, progressKey: string(progress)}
	if maps.Equal(cm.Data, data) {
		return nil
	}
	if cm.Data = data; cm.ResourceVersion == "" {
		err = c.Create(ctx, cm)
	} else {
		err = c.Update(ctx, cm)
	}
	if err != nil {
		return fmt.Errorf("write the version record: %w", err)
	}
	r.stored = cm
	return nil
}

// Clone returns a copy that shares nothing that can change.
func (r *Record) Clone() *Record {
	clone := &Record{Current: r.Current, stored: r.stored}
	progress, _ := json.Marshal(r) // It has only plain types.
	_ = json.Unmarshal(progress, clone)
	return clone
}
