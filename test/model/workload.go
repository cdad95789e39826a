package model

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Workload is an application in a namespace of its name.
type Workload struct {
	Name  string
	Owner Owner
	// Nodes has the node that each member starts on.
	Nodes []string
	Room  Room
	// Spare is a node with room for one more pod of a workload that is otherwise Full. It may be empty.
	Spare string
	// Budget is true if a PodDisruptionBudget asks for MinAvailable members.
	Budget       bool
	MinAvailable int
	// Startup is how long a pod takes to become ready. Reaction is how long an Operator takes to create one.
	Startup, Reaction time.Duration
	// Broken is how many of the first members crash all along, in whatever pod.
	Broken int
	// Fault befalls every new pod after the first Spared ones.
	Fault  Fault
	Spared int
}

// Owner is what keeps a workload's pods running.
type Owner string

// An OrderedSet is a StatefulSet that creates no pod while an earlier one is not ready. An Operator has a custom resource.
const (
	Deployment  Owner = "Deployment"
	Recreating  Owner = "Deployment with Recreate"
	ParallelSet Owner = "parallel StatefulSet"
	OrderedSet  Owner = "ordered StatefulSet"
	Operator    Owner = "operator"
	DaemonSet   Owner = "DaemonSet"
)

// Room is where a workload's pods can go.
type Room string

// A workload that is Full has room only where its members started, which no object tells.
const (
	Anywhere     Room = "anywhere"
	Apart        Room = "one on each node"
	Full         Room = "full"
	LocalVolumes Room = "local volumes"
)

// Fault is why a pod never becomes ready.
type Fault string

// The faults of a pod.
const (
	NoFault    Fault = ""
	Crashes    Fault = "crashes"
	CannotPull Fault = "cannot pull"
	Hangs      Fault = "hangs"
	FitsNoNode Fault = "fits no node"
	IsRefused  Fault = "is not created"
)

const templateHash = "5d8f7c"

// running is a workload with what its controller and its kubelets know.
type running struct {
	Workload
	controller metav1.OwnerReference
	// created counts its pods, the first ones too.
	created int
	pods    map[types.UID]instance
	// missed has when an Operator first missed a member.
	missed map[int]time.Time
}

type instance struct {
	member int
	fault  Fault
}

func (w *running) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.Name, Name: name}
}

func (w *running) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}}
}

func (w *running) deploys() bool { return w.Owner == Deployment || w.Owner == Recreating }

func (w *running) claim(member int) string { return fmt.Sprint("data-", w.Name, "-", member) }

func (w *running) template() corev1.PodTemplateSpec {
	t := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: w.selector().MatchLabels},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "app", Image: "example.com/app:1"}}},
	}
	if w.Room == Apart {
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: w.selector(), TopologyKey: corev1.LabelHostname}},
		}}
	}
	return t
}

func (c *Cluster) deploy(spec Workload) {
	w := &running{Workload: spec, pods: map[types.UID]instance{}, missed: map[int]time.Time{}}
	c.workloads = append(c.workloads, w)
	c.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Name}})
	w.controller = c.own(c.ownerOf(w))
	if w.Budget {
		c.put(&policyv1.PodDisruptionBudget{ObjectMeta: w.meta(w.Name), Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: w.selector(), MinAvailable: new(intstr.FromInt(w.MinAvailable)),
		}})
	}
	for member, node := range w.Nodes {
		if w.Room == LocalVolumes {
			c.bindVolume(w, member, node)
		}
		edit(c, c.createPod(w, member), func(pod *corev1.Pod) {
			bind(pod, node)
			run(pod, w.pods[pod.UID].fault)
		})
	}
}

func (c *Cluster) own(object client.Object) metav1.OwnerReference {
	c.put(object)
	return *metav1.NewControllerRef(object, kindOf(object).GroupVersionKind)
}

// ownerOf returns the object that the pods name as their controller.
func (c *Cluster) ownerOf(w *running) client.Object {
	replicas := new(int32(len(w.Nodes)))
	switch w.Owner {
	case ParallelSet, OrderedSet:
		policy := map[Owner]appsv1.PodManagementPolicyType{ParallelSet: appsv1.ParallelPodManagement, OrderedSet: appsv1.OrderedReadyPodManagement}
		return &appsv1.StatefulSet{ObjectMeta: w.meta(w.Name), Spec: appsv1.StatefulSetSpec{
			Replicas: replicas, Selector: w.selector(), Template: w.template(), PodManagementPolicy: policy[w.Owner],
		}}
	case DaemonSet:
		return &appsv1.DaemonSet{ObjectMeta: w.meta(w.Name), Spec: appsv1.DaemonSetSpec{Selector: w.selector(), Template: w.template()}}
	case Operator:
		database := newCustom()
		database.SetNamespace(w.Name)
		database.SetName(w.Name)
		return database
	}
	strategy, quarter := appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, new(intstr.FromString("25%"))
	if w.Owner == Deployment {
		strategy = appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: quarter, MaxUnavailable: quarter}}
	}
	set := &appsv1.ReplicaSet{ObjectMeta: w.meta(w.Name + "-" + templateHash), Spec: appsv1.ReplicaSetSpec{Replicas: replicas, Selector: w.selector(), Template: w.template()}}
	set.Spec.Selector.MatchLabels[appsv1.DefaultDeploymentUniqueLabelKey] = templateHash
	set.Labels, set.Spec.Template.Labels = set.Spec.Selector.MatchLabels, set.Spec.Selector.MatchLabels
	set.OwnerReferences = []metav1.OwnerReference{c.own(&appsv1.Deployment{ObjectMeta: w.meta(w.Name), Spec: appsv1.DeploymentSpec{
		Replicas: replicas, Selector: w.selector(), Template: w.template(), Strategy: strategy, ProgressDeadlineSeconds: new(int32(600)),
	}})}
	return set
}

func (c *Cluster) bindVolume(w *running, member int, node string) {
	name, modes := w.claim(member), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	c.put(&corev1.PersistentVolumeClaim{ObjectMeta: w.meta(name), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes}})
	c.put(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		AccessModes:            modes,
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}},
	}})
}
