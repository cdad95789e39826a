package readiness

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const (
	// maxRoster keeps a Roster and a Counts within one ConfigMap.
	maxRoster = 32000
	// maxScanned bounds the pods that are read for the workloads of other kinds, whose status tells nothing.
	maxScanned = 20000
)

// Roster holds the number of Ready pods of each workload in the cluster. It is stored, and has 10 bytes for each, as there may be very many.
type Roster []byte

// rosterEntry is fixed in size. Two workloads with one Key differ in Template, and the second then counts as changed.
type rosterEntry struct {
	Key             uint32
	Template, Ready uint16
	// Lacked is how many it was short already.
	Lacked uint16
}

func rosterOf(entries map[uint32]rosterEntry) (r Roster) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		r, _ = binary.Append(r, binary.BigEndian, entries[key]) // The size is fixed.
	}
	return r
}

func (r Roster) entries() map[uint32]rosterEntry {
	entries := map[uint32]rosterEntry{}
	for chunk := range slices.Chunk(r, binary.Size(rosterEntry{})) {
		var e rosterEntry
		if _, err := binary.Decode(chunk, binary.BigEndian, &e); err == nil {
			entries[e.Key] = e
		}
	}
	return entries
}

// standing is how a workload stands, by its status or, for a custom kind, by its pods.
type standing struct {
	Object
	key           uint32
	template      uint16
	ready, wanted int
	// exempt is true if it is being deleted, or has opted out.
	exempt   bool
	selector *metav1.LabelSelector
}

func (s standing) entry() rosterEntry {
	clip := func(n int) uint16 { return uint16(min(max(n, 0), math.MaxUint16)) } //nolint:gosec // It is clipped.
	return rosterEntry{s.key, s.template, clip(min(s.ready, s.wanted)), clip(s.wanted - s.ready)}
}

// owed is the number of Ready pods that it must have. Whoever changes a template answers for the roll, but for a total outage.
func (s standing) owed(before rosterEntry) int {
	owed := min(int(before.Ready), s.wanted)
	// Only a ReplicaSet sheds its broken pods first.
	if s.GroupKind != operands.Deployment {
		owed = min(owed, max(s.wanted-int(before.Lacked), 0))
	}
	switch {
	case s.exempt:
		return 0
	case s.template != before.Template:
		return min(owed, 1)
	}
	return owed
}

func standingOf(o client.Object) standing {
	var s standing
	template := templateOf(o)
	switch o := o.(type) {
	case *appsv1.Deployment:
		s.GroupKind, s.selector = operands.Deployment, o.Spec.Selector
		s.ready, s.wanted = int(o.Status.ReadyReplicas), int(ptr.Deref(o.Spec.Replicas, 1))
	case *appsv1.StatefulSet:
		s.GroupKind, s.selector = operands.StatefulSet, o.Spec.Selector
		s.ready, s.wanted = int(o.Status.ReadyReplicas), int(ptr.Deref(o.Spec.Replicas, 1))
	case *appsv1.DaemonSet:
		s.GroupKind, s.selector = operands.DaemonSet, o.Spec.Selector
		s.ready, s.wanted = int(o.Status.NumberReady), int(o.Status.DesiredNumberScheduled)
	}
	text, _ := json.Marshal(template) // It was read from the API server.
	s.Namespace, s.Name, s.Version = o.GetNamespace(), o.GetName(), appsv1.SchemeGroupVersion.Version
	s.key, s.template = checksum(string(o.GetUID())), uint16(checksum(string(text))) //nolint:gosec // Half of it is enough.
	s.exempt = o.GetDeletionTimestamp() != nil || operands.OptedOut(o.GetAnnotations(), template.Annotations)
	return s
}

// customOwner returns the owner of a lasting pod, unless that is a workload with a status of its own.
func customOwner(p *corev1.Pod) (standing, bool) {
	owner, controller := operands.OwnerOf(&p.ObjectMeta), metav1.GetControllerOfNoCopy(p)
	told := []schema.GroupKind{operands.Deployment, operands.StatefulSet, operands.DaemonSet, {Kind: "Node"}}
	if controller == nil || slices.Contains(told, owner.GroupKind) || p.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		return standing{}, false
	}
	version := schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind).Version
	return standing{Object: Object{owner, version}, key: checksum(string(controller.UID))}, true
}

// add takes in a pod of a custom kind. Nothing says how many it should have, so those that exist are wanted.
func (s *standing) add(p *corev1.Pod) {
	if p.DeletionTimestamp != nil {
		return
	}
	s.exempt = s.exempt || operands.OptedOut(p.Annotations)
	if s.wanted++; Condition(p, corev1.PodReady).Status == corev1.ConditionTrue {
		s.ready++
	}
}

var errEnough = errors.New("enough pods are read")

// eachStanding visits the cluster's workloads, a page at a time. whole is false if it has left pods unread.
func eachStanding(ctx context.Context, c client.Reader, visit func(standing)) (whole bool, err error) {
	for _, list := range []client.ObjectList{&appsv1.DaemonSetList{}, &appsv1.StatefulSetList{}, &appsv1.DeploymentList{}} {
		if err := kubeclient.Each(ctx, c, list, func(o client.Object) error { visit(standingOf(o)); return nil }); err != nil {
			return false, fmt.Errorf("list the workloads: %w", err)
		}
	}
	owners, scanned := map[uint32]*standing{}, 0
	err = kubeclient.Each(ctx, c, &corev1.PodList{}, func(p *corev1.Pod) error {
		if scanned++; scanned > maxScanned {
			return errEnough
		}
		if owner, is := customOwner(p); is {
			if owners[owner.key] == nil {
				owners[owner.key] = &owner
			}
			owners[owner.key].add(p)
		}
		return nil
	}, operands.Unfinished)
	if err != nil && !errors.Is(err, errEnough) {
		return false, fmt.Errorf("list the pods: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(owners)) {
		visit(*owners[key])
	}
	return err == nil, nil
}
