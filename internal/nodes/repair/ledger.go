package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const (
	ledgerName = "shturval-update-repairs"
	ledgerKey  = "repairs"
	// maxEntries bounds those that no limit counts any more.
	maxEntries = 200
)

// Entry is a repair, with what is needed to finish it and to count it.
type Entry struct {
	v1.Repair
	MachineUID types.UID `json:"machineUID"`
	NodeUID    types.UID `json:"nodeUID,omitempty"`
	Owner      string    `json:"owner"`
	Pool       string    `json:"pool,omitempty"`
	Group      string    `json:"group"`
	// ControlPlane repairs go one at a time, whatever their groups.
	ControlPlane bool `json:"controlPlane,omitempty"`
	// GivenUp is when the machine's deletion was decided. NewestSibling is when the owner's newest machine had been created then.
	GivenUp       metav1.Time `json:"givenUp,omitzero"`
	NewestSibling metav1.Time `json:"newestSibling,omitzero"`
	// ForceDeleted is true once the pods and volumes of the node are freed.
	ForceDeleted bool `json:"buried,omitempty"`
}

// Open is true while the pool lacks the node.
func (e Entry) Open() bool { return e.State == v1.RepairRunning || e.State == v1.RepairFailed }

// Content is what repair remembers.
type Content struct {
	// Entries is newest first.
	Entries []Entry `json:"entries,omitempty"`
	Outages Outages `json:"outages,omitempty"`
}

// Ledger is a ConfigMap, so the limits outlast a restart and the deletion of a pool.
type Ledger struct {
	Content
	stored corev1.ConfigMap
}

// Load reads the ledger. The reader must not be cached.
func Load(ctx context.Context, c client.Reader) (*Ledger, error) {
	l := &Ledger{stored: corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: ledgerName}}}
	err := client.IgnoreNotFound(c.Get(ctx, client.ObjectKeyFromObject(&l.stored), &l.stored))
	if text := l.stored.Data[ledgerKey]; err == nil && text != "" {
		err = json.Unmarshal([]byte(text), &l.Content)
	}
	if err != nil {
		return nil, fmt.Errorf("read the repairs in ConfigMap %s: %w", ledgerName, err)
	}
	return l, nil
}

// Save writes the content if it has changed. It fails if somebody else has written since Load.
func (l *Ledger) Save(ctx context.Context, c client.Writer, content Content, now time.Time) error {
	entries := slices.Clone(content.Entries)
	for i := len(entries) - 1; i >= maxEntries; i-- {
		if !entries[i].Open() && now.Sub(entries[i].StartTime.Time) > time.Hour {
			entries = slices.Delete(entries, i, i+1)
		}
	}
	data, err := json.Marshal(Content{entries, content.Outages})
	if err != nil || string(data) == cmp.Or(l.stored.Data[ledgerKey], "{}") {
		return err
	}
	if l.stored.Data = map[string]string{ledgerKey: string(data)}; l.stored.ResourceVersion == "" {
		err = c.Create(ctx, &l.stored)
	} else {
		err = c.Update(ctx, &l.stored)
	}
	if err != nil {
		return fmt.Errorf("write the repairs: %w", err)
	}
	return nil
}

// Claims returns an operation on paper for each node that a repair is about to take, so that no other work starts there.
func (l *Ledger) Claims() (claims []v1.ShturvalNodeOperation) {
	for _, e := range l.Entries {
		if e.State == v1.RepairRunning && e.Node != "" && e.GivenUp.IsZero() {
			claims = append(claims, v1.ShturvalNodeOperation{ObjectMeta: metav1.ObjectMeta{Name: e.Node}, Spec: v1.ShturvalNodeOperationSpec{Reason: v1.OperationRepair}})
		}
	}
	return claims
}
