package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// tries is what the latest platform release has done to a Helm release. Helm's own history would not do:
// it is trimmed, and an uninstall takes it away. It is stored, and may grow only by optional fields.
type tries struct {
	Platform string `json:"platform"`
	// Content is that of the wanted revision.
	Content string `json:"content,omitempty"`
	// Tried is true once the release has had a revision of ours, and Removed once we have uninstalled it.
	Tried   bool `json:"tried,omitempty"`
	Removed bool `json:"removed,omitempty"`
	// Failures counts the revisions that have failed, and Mishaps those that a server's absence has cut short.
	Failures int `json:"failures,omitempty"`
	Mishaps  int `json:"mishaps,omitempty"`
	// Counted is the latest revision among them, which a repeated step must not count again.
	Counted int `json:"counted,omitempty"`
	// Unready is true if the latest of them was applied, and did not become ready in time.
	Unready bool `json:"unready,omitempty"`
	// Allowed is the latest revision at the time of a retry, if that was a person's. We may upgrade that one.
	Allowed int `json:"allowed,omitempty"`
	// Done is true while nothing has failed. A retry leaves it alone then.
	Done bool `json:"done,omitempty"`
}

const triesName = v1.Name + "-tries"

// key relies on a namespace having no dot.
func (n Name) key() string { return n.Namespace + "." + n.Name }

func nameOfKey(key string) Name {
	namespace, name, _ := strings.Cut(key, ".")
	return Name{namespace, name}
}

// editAllTries writes only what has changed. Several jobs share the ConfigMap, so the edit may be repeated.
func (c Client) editAllTries(ctx context.Context, edit func(map[Name]*tries) error) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		stored, all := ownConfigMap(triesName), map[Name]*tries{}
		if err := c.Kube.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("read ConfigMap %s/%s: %w", stored.Namespace, stored.Name, err)
		}
		for key, text := range stored.Data {
			t := &tries{}
			if err := json.Unmarshal([]byte(text), t); err != nil {
				return fmt.Errorf("ConfigMap %s/%s is damaged; delete it: %w", stored.Namespace, stored.Name, err)
			}
			all[nameOfKey(key)] = t
		}
		if err := edit(all); err != nil {
			return err
		}
		return c.writeTries(ctx, stored, all)
	})
}

func (c Client) writeTries(ctx context.Context, stored *corev1.ConfigMap, all map[Name]*tries) (err error) {
	data := map[string]string{}
	for name, t := range all {
		if *t != (tries{}) {
			text, _ := json.Marshal(t) // It has only plain fields.
			data[name.key()] = string(text)
		}
	}
	if maps.Equal(data, stored.Data) {
		return nil
	}
	if stored.Data = data; stored.UID == "" {
		err = c.Kube.Create(ctx, stored)
	} else {
		err = c.Kube.Update(ctx, stored)
	}
	if err != nil {
		return fmt.Errorf("write ConfigMap %s/%s: %w", stored.Namespace, stored.Name, err)
	}
	return nil
}

func (s *session) editTries(ctx context.Context, edit func(*tries)) error {
	return s.editAllTries(ctx, func(all map[Name]*tries) error {
		if all[s.name] == nil {
			all[s.name] = &tries{}
		}
		edit(all[s.name])
		return nil
	})
}

// Retry lets each release that has failed under a platform release be tried afresh, also over what a person has done to it up to now.
func (c Client) Retry(ctx context.Context, platform string) error {
	return c.editAllTries(ctx, func(all map[Name]*tries) error {
		for name, t := range all {
			if t.Done || t.Platform != platform {
				continue
			}
			s, err := c.open(name)
			if err != nil {
				return fmt.Errorf("read Helm release %s: %w", name, err)
			}
			*t = tries{Platform: t.Platform, Content: t.Content}
			if last := s.last(); last != nil && !ours(last) {
				t.Allowed = last.Version
			}
		}
		return nil
	})
}
