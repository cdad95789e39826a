package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// askedAtOnce bounds the memory of the plans, and the login binaries that run side by side.
const askedAtOnce = 32

// Member is one cluster of a fleet.
type Member struct {
	Context string `json:"context"`
	// Aliases are the other contexts of the same cluster.
	Aliases []string `json:"aliases,omitempty"`

	Cluster admin.Cluster `json:"-"`
	// Update is as Gather has read it, unless Err says why the cluster cannot be used.
	Update *v1.ShturvalUpdate `json:"-"`
	Err    error              `json:"-"`
	// leader is the process that holds the updater's lease. It is empty if that cannot be read.
	leader string
}

// Names lists all contexts of the cluster.
func (m Member) Names() []string { return append([]string{m.Context}, m.Aliases...) }

// Gather reads each cluster's update, and returns each cluster once, under the first of its contexts.
func Gather(ctx context.Context, contexts []Member) (members []Member) {
	for _, m := range parallel.Map(askedAtOnce, contexts, func(m Member) Member {
		if m.Err == nil {
			m.Update, m.Err = m.read(ctx)
		}
		if lease := (&coordinationv1.Lease{}); m.Err == nil && m.Cluster.Get(ctx, client.ObjectKeyFromObject(m.Update), lease) == nil {
			m.leader = ptr.Deref(lease.Spec.HolderIdentity, "")
		}
		return m
	}) {
		if i := slices.IndexFunc(members, m.Is); i >= 0 {
			members[i].Aliases = append(members[i].Aliases, m.Context)
		} else {
			members = append(members, m)
		}
	}
	return members
}

// Is is true for the same cluster. It goes by the object where it can, as one cluster may have many addresses, and one proxy many clusters.
// A copy that was made from another cluster's etcd has the same object, and a leader of its own.
func (m Member) Is(other Member) bool {
	if m.among(other.Names()) >= 0 {
		return true
	}
	if m.Err == nil || other.Err == nil {
		return m.Err == nil && other.Err == nil && m.Update.UID == other.Update.UID && (m.leader == other.leader || m.leader == "" || other.leader == "")
	}
	a, b := m.Cluster.Config, other.Cluster.Config
	return a != nil && b != nil && a.Host == b.Host && m.Err.Error() == other.Err.Error()
}

func (m Member) read(ctx context.Context) (*v1.ShturvalUpdate, error) {
	u, err := m.Cluster.ReadUpdate(ctx)
	if request, ok := errors.AsType[*url.Error](err); ok && request.Timeout() {
		err = fmt.Errorf("the API server at %s does not answer", m.Cluster.Address())
	} else if ok {
		err = fmt.Errorf("the API server at %s cannot be reached: %w", m.Cluster.Address(), request.Err)
	}
	return u, err
}

// Answer is what one cluster has answered. It may have both a result and an error.
type Answer[T any] struct {
	Member
	Result *T     `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Ask asks those that can be asked, and gives the others' errors as their answers.
func Ask[T any](members []Member, ask func(Member) (*T, error)) []Answer[T] {
	return parallel.Map(askedAtOnce, members, func(m Member) Answer[T] {
		a, err := Answer[T]{Member: m}, m.Err
		if err == nil {
			a.Result, err = ask(m)
		}
		if err != nil {
			a.Error = err.Error()
		}
		return a
	})
}
