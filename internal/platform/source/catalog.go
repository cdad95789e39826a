package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// revisionsName is the ConfigMap that holds the highest revision seen of each channel's map.
// It is apart from the channel, so that deleting that object opens no way to a replay.
const revisionsName = "shturval-update-revisions"

// ErrSuspended keeps a hop from starting.
var ErrSuspended = &report.Problem{Reason: v1.ReasonSuspended, Message: "the channel is suspended; unset its spec.suspend"}

// Catalog verifies the map in force, and remembers its revision so that no older one is accepted again.
// Its errors, but for those of the API server, are a *report.Problem.
func (s *Source) Catalog(ctx context.Context) (*channel.Catalog, error) {
	cm := &corev1.ConfigMap{}
	catalog, seen, err := s.open(ctx, cm)
	if err != nil {
		return nil, err
	}
	if revision := catalog.Map().Revision; revision > seen {
		if err := s.remember(ctx, cm, revision); err != nil {
			return nil, fmt.Errorf("write ConfigMap %s: %w", revisionsName, err)
		}
	}
	return catalog, nil
}

// Peek is Catalog, and writes nothing.
func (s *Source) Peek(ctx context.Context) (*channel.Catalog, error) {
	catalog, _, err := s.open(ctx, &corev1.ConfigMap{})
	return catalog, err
}

// open reads the revisions into cm, and returns the highest that was seen of this channel.
func (s *Source) open(ctx context.Context, cm *corev1.ConfigMap) (catalog *channel.Catalog, seen int64, err error) {
	cm.ObjectMeta = metav1.ObjectMeta{Namespace: v1.Namespace, Name: revisionsName}
	if err := s.client.Get(ctx, client.ObjectKeyFromObject(cm), cm); client.IgnoreNotFound(err) != nil {
		return nil, 0, fmt.Errorf("read ConfigMap %s: %w", revisionsName, err)
	}
	if text, ok := cm.Data[s.Spec.Channel]; ok {
		if seen, err = strconv.ParseInt(text, 10, 64); err != nil {
			return nil, 0, invalid("ConfigMap %s holds %q for channel %s, which is no revision; correct it", revisionsName, text, s.Spec.Channel)
		}
	}
	catalog, err = channel.Open(ctx, channel.Source{Repository: s.Repository, Channel: s.Spec.Channel, Keys: s.Keys, MinRevision: seen})
	if errors.Is(err, channel.ErrReplayed) {
		err = fmt.Errorf("%w or, to accept the older map, run: kubectl -n %s delete configmap %s", err, v1.Namespace, revisionsName)
	}
	if err != nil {
		return nil, 0, Problem(err)
	}
	return catalog, seen, nil
}

func (s *Source) remember(ctx context.Context, cm *corev1.ConfigMap, revision int64) error {
	if cm.Data == nil {
		cm.Data = map[string]string{}
	}
	cm.Data[s.Spec.Channel] = strconv.FormatInt(revision, 10)
	if cm.ResourceVersion == "" {
		return s.client.Create(ctx, cm)
	}
	return s.client.Update(ctx, cm)
}

const releaseTimeout = 30 * time.Second

// Releases remembers the release of the running hop, so that a hop asks the registry for it once.
// It verifies it again when the trusted keys change, so revoking a key stops the hop. The zero value is ready.
type Releases struct {
	mu      sync.Mutex
	digest  string
	keys    []string
	release *bundle.Release
}

// Of returns the verified release that a hop has pinned. Callers must not change it.
func (r *Releases) Of(ctx context.Context, c client.Client, ch *v1.ShturvalUpdateChannel, hop v1.Hop) (*bundle.Release, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.digest == hop.Digest && slices.Equal(r.keys, ch.Spec.PublicKeys) {
		return r.release, nil
	}
	s, err := For(ctx, c, ch)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	release, err := s.ReleaseAt(ctx, digest.Digest(hop.Digest), s.Keys)
	if err != nil {
		return nil, Problem(err)
	}
	r.digest, r.keys, r.release = hop.Digest, s.Spec.PublicKeys, release
	return release, nil
}
