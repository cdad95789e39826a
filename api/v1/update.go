package v1

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kubernetes 1.32 has no semver library in CEL, so the rule below compares the first three numbers of
// each version. The controller compares in full, prereleases too.

// ShturvalUpdate asks for a platform version and shows the way there.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=shturval
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'shturval-update'",message="a cluster has one ShturvalUpdate, named shturval-update"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.version) || !has(oldSelf.status) || !has(oldSelf.status.floor) || (has(oldSelf.spec.version) && oldSelf.spec.version == self.spec.version) || !self.spec.version.matches('^v?[0-9]{1,18}[.][0-9]{1,18}[.][0-9]{1,18}(-|$)') || [self.spec.version.findAll('[0-9]+', 3)].all(v, [oldSelf.status.floor.findAll('[0-9]+', 3)].all(f, int(v[0]) != int(f[0]) ? int(v[0]) > int(f[0]) : int(v[1]) != int(f[1]) ? int(v[1]) > int(f[1]) : int(v[2]) != int(f[2]) ? int(v[2]) > int(f[2]) : !self.spec.version.contains('-') || oldSelf.status.floor.contains('-')))",messageExpression="'downgrade refused: ' + self.spec.version + ' is below ' + oldSelf.status.floor + ', which this cluster has installed or begun to install; choose ' + oldSelf.status.floor + ' or later'",fieldPath=".spec.version"
// +kubebuilder:printcolumn:name="Current",type=string,JSONPath=`.status.currentVersion`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.status.target.version`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ShturvalUpdate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec ShturvalUpdateSpec `json:"spec,omitzero"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ShturvalUpdateStatus `json:"status,omitzero"`
}

// ShturvalUpdateSpec holds the wanted version and the settings of an update.
type ShturvalUpdateSpec struct {
	// version is the platform version to install, such as "2.15.0". Versions in between are
	// installed on the way. It cannot be changed to a version below status.floor. One that a
	// schedule has since passed does nothing. An update that is asked for here ignores windows.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^v?(0|[1-9][0-9]{0,17})[.](0|[1-9][0-9]{0,17})[.](0|[1-9][0-9]{0,17})(-[0-9A-Za-z.-]+)?$')",message="must be a version of three numbers, such as 2.15.0"
	Version string `json:"version,omitempty"`

	// paused holds any update: no stage or node starts, a drain is called off, and a host that is being changed finishes.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// cancelVersion ends the update whose target is this version, such as "2.15.0". Nothing is undone, and no
	// schedule starts it again.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^(v?[0-9]+[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?)?$`
	CancelVersion string `json:"cancelVersion,omitempty"`

	// ignoreWindowFor lets the scheduled update to this version, such as "2.15.0", go on outside its windows.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^(v?[0-9]+[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?)?$`
	IgnoreWindowFor string `json:"ignoreWindowFor,omitempty"`

	// retry asks for one more try of what has failed, each time that it gets a new value, such as the present time.
	// It repeats a failed task on a node, and the upgrade of a service, also one that a person has rolled back.
	// It does nothing for a later failure, and removing it asks for nothing.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Retry string `json:"retry,omitempty"`

	// waive lifts health checks, each for one target.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Waive []Waiver `json:"waive,omitempty"`

	// nodes says how long the updater waits for a node.
	// +optional
	// +kubebuilder:default={}
	Nodes NodeSettings `json:"nodes,omitzero"`

	// drain says how nodes are drained.
	// +optional
	// +kubebuilder:default={}
	Drain DrainSettings `json:"drain,omitzero"`

	// kubeadm holds settings for every run of "kubeadm upgrade".
	// +optional
	Kubeadm KubeadmSettings `json:"kubeadm,omitzero"`

	// clusterAPI says where the Machines of this cluster are.
	// +optional
	ClusterAPI ClusterAPISettings `json:"clusterAPI,omitzero"`

	// autoRepair turns all automatic repair on or off, and holds the times for every pool.
	// +optional
	AutoRepair AutoRepair `json:"autoRepair,omitzero"`

	// healthChecks turns the periodic health checks on or off.
	// +optional
	HealthChecks HealthChecks `json:"healthChecks,omitzero"`

	// helmTimeout is how long one Helm release, the updater's own included, may take
	// to become ready. Defaults to 10m.
	// +optional
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 10m"
	HelmTimeout *metav1.Duration `json:"helmTimeout,omitempty"`

	// services excludes services of a release, or gives the names they have in this cluster.
	// It applies to the node configuration module and to removals too.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=256
	Services []ServiceOverride `json:"services,omitempty"`
}

// Waives reports whether a check is lifted for a target, which has no leading "v".
func (s ShturvalUpdateSpec) Waives(check CheckName, target string) bool {
	return slices.ContainsFunc(s.Waive, func(w Waiver) bool { return w.Check == check && strings.TrimPrefix(w.Version, "v") == target })
}

// AsksRetry reports whether retry has got a new value since the one that was last answered.
func (s ShturvalUpdateSpec) AsksRetry(answered string) bool {
	return s.Retry != "" && s.Retry != answered
}

// NodeSettings says how long the updater waits for a node.
type NodeSettings struct {
	// timeout is how long each step on a node, other than the drain, may take before
	// the update fails, and how long a cycle waits for a new node. Defaults to 30m.
	// +optional
	// +kubebuilder:default="30m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 30m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// soak is how long a node must stay Ready on the new version before the next one starts,
	// and how long after a service's upgrade the other workloads must still be as they were.
	// Defaults to 1m, as Kubernetes takes 50s to notice a kubelet that has died.
	// +optional
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration such as 1m"
	Soak *metav1.Duration `json:"soak,omitempty"`
}

// KubeadmSettings holds settings for every run of "kubeadm upgrade".
type KubeadmSettings struct {
	// patchesDir is a folder on every node with kubeadm patches, such as "/etc/kubernetes/patches".
	// kubeadm writes the static pod manifests anew, and loses patches that it is not given again.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^/[^\n]*$`
	PatchesDir string `json:"patchesDir,omitempty"`

	// mirroredAs is kubeadm's imageRepository, such as "registry.k8s.io", where that is not the channel's
	// repository and the nodes get the same images under it all the same.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	MirroredAs string `json:"mirroredAs,omitempty"`

	// ignorePreflightErrors names the kubeadm checks whose errors are only warnings, such as "SystemVerification".
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=128
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][A-Za-z0-9._-]*$`
	IgnorePreflightErrors []string `json:"ignorePreflightErrors,omitempty"`
}

// ServiceOverride adapts one service of a release to this cluster.
type ServiceOverride struct {
	// name is the service's name in the release.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=53
	Name string `json:"name"`

	// exclude leaves the service alone: it is not installed, upgraded or removed.
	// +optional
	Exclude bool `json:"exclude,omitempty"`

	// releaseName is the name of the Helm release in this cluster. Defaults to name.
	// +optional
	// +kubebuilder:validation:MaxLength=53
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	ReleaseName string `json:"releaseName,omitempty"`

	// namespace is the namespace of the Helm release in this cluster. Defaults to the one in the release.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// chart is the name of the chart that the Helm release has in this cluster, where the platform release
	// expects another. It allows the upgrade from that chart, or its removal.
	// +optional
	// +kubebuilder:validation:MaxLength=250
	Chart string `json:"chart,omitempty"`
}

// ShturvalUpdateList is a list of updates.
//
// +kubebuilder:object:root=true
type ShturvalUpdateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ShturvalUpdate `json:"items"`
}
