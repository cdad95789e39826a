// Package v1 holds the kinds of the update.shturval.dev/v1 API.
// The API server validates them with CEL; there is no webhook.
//
// +kubebuilder:object:generate=true
// +groupName=update.shturval.dev
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// Namespace is where the updater and its objects live.
	Namespace = "shturval-update-system"
	// Name is the name of a cluster's one ShturvalUpdate and of its one ShturvalUpdateChannel.
	Name = "shturval-update"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "update.shturval.dev", Version: "v1"}

// AddToScheme registers the kinds of this API.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&ShturvalUpdate{}, &ShturvalUpdateList{},
		&ShturvalUpdateChannel{}, &ShturvalUpdateChannelList{},
		&ShturvalUpdateSchedule{}, &ShturvalUpdateScheduleList{},
		&ShturvalNodePool{}, &ShturvalNodePoolList{},
		&ShturvalNodeOperation{}, &ShturvalNodeOperationList{},
	)
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
