package readiness

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const (
	parallelReads = 8
	// maxAsked bounds the owners that one scan reads for their annotations.
	maxAsked = 100
)

var (
	claimKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	crdKind   = apiextensionsv1.Kind("CustomResourceDefinition")
)

// Object is an object of a manifest.
type Object struct {
	operands.Ref
	Version string
}

// waitedFor leaves out the kinds of Kubernetes that are ready once they exist.
func waitedFor(objects []Object) []Object {
	slow := []schema.GroupKind{operands.Deployment, operands.StatefulSet, operands.DaemonSet, operands.ReplicaSet, operands.Job, operands.Pod, claimKind, crdKind}
	return slices.DeleteFunc(slices.Clone(objects), func(o Object) bool {
		return scheme.Scheme.IsGroupRegistered(o.Group) && !slices.Contains(slow, o.GroupKind)
	})
}

// scan is one reading of a cluster.
type scan struct {
	client client.Client
	now    time.Time
	// down holds the nodes that were down before the upgrade, and still are.
	down map[string]*corev1.Node
}

func newScan(ctx context.Context, c client.Client, wereDown []string) (scan, error) {
	sc := scan{client: c, now: time.Now(), down: map[string]*corev1.Node{}}
	nodes, err := parallel.Gather(ctx, parallelReads, wereDown, func(ctx context.Context, name string) (*corev1.Node, error) {
		node := &corev1.Node{}
		return node, client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Name: name}, node))
	})
	if err != nil {
		return sc, fmt.Errorf("read the nodes that were down: %w", err)
	}
	for _, node := range nodes {
		if node.Name != "" && isDown(node) {
			sc.down[node.Name] = node
		}
	}
	return sc, nil
}

func isDown(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// DownNodes names the nodes that are not Ready.
func DownNodes(ctx context.Context, c client.Reader) (names []string, err error) {
	err = kubeclient.Each(ctx, c, &corev1.NodeList{}, func(node *corev1.Node) error {
		if isDown(node) {
			names = append(names, node.Name)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the nodes: %w", err)
	}
	return names, nil
}

// read returns the API server's error for an object that does not exist.
func (sc scan) read(ctx context.Context, o Object) (subject, error) {
	switch o.GroupKind {
	case operands.Deployment:
		return readAs(ctx, sc, o, sc.deployment)
	case operands.StatefulSet:
		return readAs(ctx, sc, o, sc.statefulSet)
	case operands.DaemonSet:
		return readAs(ctx, sc, o, sc.daemonSet)
	case operands.Job:
		return readAs(ctx, sc, o, sc.job)
	case operands.Pod:
		return readAs(ctx, sc, o, sc.pod)
	case claimKind:
		return readAs(ctx, sc, o, sc.claim)
	}
	return readAs[unstructured.Unstructured](ctx, sc, o, sc.other)
}

func readAs[T any, O interface {
	*T
	client.Object
}](ctx context.Context, sc scan, o Object, describe func(context.Context, operands.Ref, O) (subject, error)) (s subject, err error) {
	object := O(new(T))
	object.GetObjectKind().SetGroupVersionKind(o.WithVersion(o.Version))
	if err = sc.client.Get(ctx, o.Key(), object); err == nil {
		// A manifest may give a namespace to a kind that has none.
		o.Namespace = object.GetNamespace()
		s, err = describe(ctx, o.Ref, object)
	}
	if err != nil {
		return s, fmt.Errorf("read %s: %w", o.Ref, err)
	}
	if object.GetDeletionTimestamp() != nil && o.GroupKind != operands.Job {
		s.lacks = Fault{Message: "it is being deleted"}
	}
	return s, nil
}

// own reads the objects that a release has applied.
func (sc scan) own(ctx context.Context, objects []Object) ([]subject, error) {
	return parallel.Gather(ctx, parallelReads, objects, func(ctx context.Context, o Object) (subject, error) {
		s, err := sc.read(ctx, o)
		switch {
		case !apierrors.IsNotFound(err):
			return s, err
		case o.GroupKind == operands.Job:
			return sc.removedJob(ctx, o.Ref), nil
		}
		return subject{Ref: o.Ref, lacks: Fault{Message: "it does not exist"}}, nil
	})
}

// failing returns those of the workloads that have pods which are more than slow, and only these pods.
func (sc scan) failing(ctx context.Context, workloads []Object) (failing []subject, err error) {
	subjects, err := sc.own(ctx, workloads)
	for _, s := range subjects {
		if pods := slices.DeleteFunc(s.faulty, func(p pod) bool { return p.Reason == notReady }); len(pods) > 0 {
			failing = append(failing, subject{Ref: s.Ref, spec: s.spec, faulty: pods, optedOut: s.optedOut})
		}
	}
	return failing, err
}

func (sc scan) index(release operands.Release) *operands.Index {
	return operands.NewIndex(sc.client, []operands.Release{release})
}

// operands reads what a release causes to run.
func (sc scan) operands(ctx context.Context, index *operands.Index) ([]subject, error) {
	workloads, err := index.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	subjects, err := parallel.Gather(ctx, parallelReads, workloads, func(ctx context.Context, o operands.Operand) (subject, error) {
		s, err := sc.read(ctx, Object{o.Ref, "v1"})
		return s, client.IgnoreNotFound(err)
	})
	if err != nil {
		return nil, err
	}
	subjects = slices.DeleteFunc(subjects, func(s subject) bool { return s.Name == "" })
	at := map[operands.Ref]int{}
	err = index.EachPod(ctx, func(p *corev1.Pod, of operands.Operand) {
		if of.Link == operands.Own {
			return
		}
		if _, known := at[of.Ref]; !known {
			at[of.Ref], subjects = len(subjects), append(subjects, subject{Ref: of.Ref})
		}
		subjects[at[of.Ref]].count(p, sc)
	})
	return subjects, err
}

// askOwners reads the annotations of the custom resources that are short of pods, of which only the pods have been read.
func (sc scan) askOwners(ctx context.Context, subjects []subject) error {
	asked := 0
	for i, s := range subjects {
		if s.optedOut || !operands.Custom(s.GroupKind) || len(s.faulty) == 0 && !s.shrunk {
			continue
		}
		owner := &metav1.PartialObjectMetadata{}
		mapping, err := sc.client.RESTMapper().RESTMapping(s.GroupKind)
		if err == nil {
			owner.SetGroupVersionKind(mapping.GroupVersionKind)
			err = sc.client.Get(ctx, s.Key(), owner)
		}
		if err != nil && !operands.Unserved(s.GroupKind, err) {
			return fmt.Errorf("read %s: %w", s.Ref, err)
		}
		subjects[i].optedOut = operands.OptedOut(owner.Annotations)
		if asked++; asked == maxAsked {
			break
		}
	}
	return nil
}
