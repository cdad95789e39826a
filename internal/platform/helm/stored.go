package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

// storedRevision is what the labels of Helm's Secret tell about a revision, without decoding it.
type storedRevision struct {
	secret   client.ObjectKey
	number   int
	deployed bool
}

// eachRevision visits the metadata of Helm's Secrets.
func eachRevision(ctx context.Context, c client.Reader, where client.ListOption, visit func(Name, *metav1.PartialObjectMetadata)) error {
	return kubeclient.Each(ctx, c, metadataOf(corev1.SchemeGroupVersion.WithKind("SecretList")), func(secret *metav1.PartialObjectMetadata) error {
		visit(Name{Namespace: secret.Namespace, Name: secret.Labels["name"]}, secret)
		return nil
	}, client.MatchingLabels{"owner": "helm"}, where)
}

// listStored finds the revisions of the Helm releases in a namespace, or in all, oldest first.
func (c *cluster) listStored(ctx context.Context, namespace string) (map[Name][]storedRevision, error) {
	stored := map[Name][]storedRevision{}
	err := eachRevision(ctx, c.reader, client.InNamespace(namespace), func(name Name, secret *metav1.PartialObjectMetadata) {
		if number, err := strconv.Atoi(secret.Labels["version"]); err == nil {
			deployed := secret.Labels["status"] == common.StatusDeployed.String()
			stored[name] = append(stored[name], storedRevision{client.ObjectKeyFromObject(secret), number, deployed})
		}
	})
	if err != nil {
		return nil, unreadError{err}
	}
	for _, revisions := range stored {
		slices.SortFunc(revisions, func(a, b storedRevision) int { return cmp.Compare(a.number, b.number) })
	}
	return stored, nil
}

// readHistory decodes only the deployed revision and the latest, unless that is a rollback.
func (c *cluster) readHistory(ctx context.Context, revisions []storedRevision) (history, error) {
	var h history
	for i, stored := range slices.Backward(revisions) {
		if !stored.deployed && i < len(revisions)-1 && !h.rolledBack() {
			continue
		}
		r, err := c.readWithChart(ctx, stored)
		if apierrors.IsNotFound(err) {
			continue // It was deleted after the list.
		}
		if err != nil {
			return nil, err
		}
		// The chart's files are most of a revision's size, and hundreds are held at once.
		r.Chart = &chart.Chart{Metadata: r.Chart.Metadata}
		if h = slices.Insert(h, 0, r); stored.deployed && !h.rolledBack() {
			break
		}
	}
	return h, nil
}

func (c *cluster) readWithChart(ctx context.Context, stored storedRevision) (*release.Release, error) {
	var secret corev1.Secret
	if err := c.reader.Get(ctx, stored.secret, &secret); err != nil {
		return nil, unreadError{err}
	}
	decoded, err := driver.NewSecrets(oneSecret{secret: &secret}).Get(secret.Name)
	r, ok := decoded.(*release.Release)
	if err == nil && (!ok || r.Info == nil || r.Chart == nil || r.Chart.Metadata == nil) {
		err = errors.New("it holds no release")
	}
	if err != nil {
		return nil, fmt.Errorf("its Secret %s is damaged: %w", secret.Name, err)
	}
	return r, nil
}

// oneSecret hands a Secret to Helm's driver, which exports no decoder and whose own requests cannot be cancelled.
type oneSecret struct {
	typedcorev1.SecretInterface
	secret *corev1.Secret
}

func (s oneSecret) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return s.secret, nil
}
