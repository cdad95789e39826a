// Package source connects to the registry that the cluster's ShturvalUpdateChannel names.
package source

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// Source is the channel's registry, with the keys that the channel trusts. Close it after use.
type Source struct {
	*bundle.Repository
	Keys bundle.Keys
	Spec v1.ShturvalUpdateChannelSpec

	client client.Client
}

// Open reads the cluster's channel and connects to its registry.
func Open(ctx context.Context, c client.Client) (*Source, error) {
	ch, err := Channel(ctx, c)
	if err != nil {
		return nil, err
	}
	return For(ctx, c, ch)
}

// Channel fails with a *report.Problem where the cluster has none.
func Channel(ctx context.Context, c client.Reader) (*v1.ShturvalUpdateChannel, error) {
	ch := &v1.ShturvalUpdateChannel{}
	err := c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}, ch)
	if apierrors.IsNotFound(err) {
		return nil, invalid("ShturvalUpdateChannel %s/%s does not exist; create it, or see the updater's log for why the chart's values could not", v1.Namespace, v1.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("read the channel: %w", err)
	}
	return ch, nil
}

// For connects to the registry of a channel.
func For(ctx context.Context, c client.Client, ch *v1.ShturvalUpdateChannel) (*Source, error) {
	spec := ch.Spec
	var pems [][]byte
	for _, key := range spec.PublicKeys {
		pems = append(pems, []byte(key))
	}
	keys, err := bundle.ParseKeys(pems...)
	if err != nil {
		return nil, invalid("the channel's spec.publicKeys: %v", err)
	}
	mirror := bundle.Registry{Location: spec.Repository, PlainHTTP: spec.PlainHTTP, CA: []byte(spec.CABundle)}
	if spec.PullSecret != "" {
		store, err := pullSecret(ctx, c, spec.PullSecret)
		if err != nil {
			return nil, err
		}
		mirror.Credentials = registry.Logins(credentials.Credential(store))
	}
	repository, err := bundle.OpenRepository(mirror)
	if err != nil {
		return nil, invalid("the channel's spec: %v", err)
	}
	return &Source{Repository: repository, Keys: keys, Spec: spec, client: c}, nil
}

func pullSecret(ctx context.Context, c client.Reader, name string) (credentials.Store, error) {
	secret := &corev1.Secret{}
	err := c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: name}, secret)
	if apierrors.IsNotFound(err) {
		return nil, invalid("the channel's pull Secret %s/%s does not exist; make it with kubectl create secret docker-registry", v1.Namespace, name)
	}
	if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", name, err)
	}
	store, err := credentials.NewMemoryStoreFromDockerConfig(secret.Data[corev1.DockerConfigJsonKey])
	if err != nil {
		// The parser's error can quote the secret.
		return nil, invalid("Secret %s/%s has no valid %s; make it with kubectl create secret docker-registry", v1.Namespace, name, corev1.DockerConfigJsonKey)
	}
	return store, nil
}

func invalid(format string, args ...any) error {
	return &report.Problem{Reason: v1.ReasonInvalidChannel, Message: fmt.Sprintf(format, args...)}
}
