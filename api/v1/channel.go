package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RefreshLabel on the channel makes it poll at once. The controller removes the label, so that it can be
// set again, and reports its value in status.lastHandledRefresh.
const RefreshLabel = "update.shturval.dev/refresh"

// ShturvalUpdateChannel says where releases come from and who may sign them, and lists those on offer.
// Whoever can write it can run code as root on every node.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=updatechannel,categories=shturval
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'shturval-update'",message="a cluster has one channel, named shturval-update"
// +kubebuilder:printcolumn:name="Channel",type=string,JSONPath=`.spec.channel`
// +kubebuilder:printcolumn:name="Installed",type=string,JSONPath=`.status.installedVersion`
// +kubebuilder:printcolumn:name="Newest",type=string,JSONPath=`.status.available[0].version`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Synced",type=date,JSONPath=`.status.lastSyncTime`
// +kubebuilder:printcolumn:name="Repository",type=string,JSONPath=`.spec.repository`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type ShturvalUpdateChannel struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ShturvalUpdateChannelSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ShturvalUpdateChannelStatus `json:"status,omitzero"`
}

// ShturvalUpdateChannelSpec names a registry and the keys to trust.
type ShturvalUpdateChannelSpec struct {
	// repository is the registry and prefix that releases were loaded into, such as
	// "registry.example.com/platform". The nodes pull from the same address.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Repository string `json:"repository"`

	// channel selects the version map. Defaults to "stable".
	// +optional
	// +kubebuilder:default=stable
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]+([._-][a-z0-9]+)*$`
	Channel string `json:"channel,omitempty"`

	// interval is the time between polls, such as "30m". Defaults to 6h. A failed poll is
	// repeated within five minutes, and a change of the spec or of any label polls at once.
	// +optional
	// +kubebuilder:default="6h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1m')",message="must be a duration of 1m or more, such as 6h"
	Interval *metav1.Duration `json:"interval,omitempty"`

	// publicKeys holds the PEM public keys that may sign releases and maps. One match is enough,
	// so list the old and the new key while they rotate.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=4096
	// +kubebuilder:validation:items:XValidation:rule="!self.contains('PRIVATE KEY')",message="is a private key; give the .pub file"
	PublicKeys []string `json:"publicKeys"`

	// pullSecret names a Secret of type kubernetes.io/dockerconfigjson in the channel's namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	PullSecret string `json:"pullSecret,omitempty"`

	// caBundle holds PEM certificates that are trusted for the registry, besides the public roots.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="!self.contains('PRIVATE KEY')",message="holds a private key; give only the certificates"
	CABundle string `json:"caBundle,omitempty"`

	// plainHTTP talks to the registry without TLS. Signatures are checked all the same.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`

	// suspend stops polling, and no hop starts. A hop that has begun goes on.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// ShturvalUpdateChannelStatus is the result of the latest poll.
type ShturvalUpdateChannelStatus struct {
	// observedGeneration is the generation of the spec that was polled.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, Reconciling and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// installedVersion is the platform version that the routes start from.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	InstalledVersion string `json:"installedVersion,omitempty"`

	// available lists the versions that can be installed, newest first. Every release on
	// their routes is signed by a trusted key and complete in the registry.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Available []AvailableVersion `json:"available,omitempty"`

	// unavailable lists the newer versions of the map that cannot be installed, newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Unavailable []UnavailableVersion `json:"unavailable,omitempty"`

	// mapRevision is the highest revision of the version map that this cluster has accepted.
	// +optional
	MapRevision int64 `json:"mapRevision,omitempty"`

	// lastSyncTime is when the latest poll ended, whatever its result.
	// +optional
	LastSyncTime *metav1.Time `json:"lastSyncTime,omitempty"`

	// nextSyncTime is when the next poll is due.
	// +optional
	NextSyncTime *metav1.Time `json:"nextSyncTime,omitempty"`

	// lastHandledRefresh is the value of the update.shturval.dev/refresh label that was last answered.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	LastHandledRefresh string `json:"lastHandledRefresh,omitempty"`
}

// AvailableVersion is a version that can be installed.
type AvailableVersion struct {
	// version is the platform version.
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`

	// kubernetes is the Kubernetes version that it runs on.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Kubernetes string `json:"kubernetes,omitempty"`

	// firstOffered is when this cluster first found that it could install the version.
	// +optional
	FirstOffered *metav1.Time `json:"firstOffered,omitempty"`

	// route lists the versions that are installed on the way, ending in this one.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=128
	Route []string `json:"route"`
}

// UnavailableVersion is a version that cannot be installed.
type UnavailableVersion struct {
	// version is the platform version.
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version"`

	// reason is one word for the cause, such as ReleaseMissing.
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason"`

	// message gives the cause and the remedy.
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message"`
}

// ShturvalUpdateChannelList is a list of channels.
//
// +kubebuilder:object:root=true
type ShturvalUpdateChannelList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ShturvalUpdateChannel `json:"items"`
}
