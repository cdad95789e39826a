package clusterapi

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/kube/localvolume"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// ReadVolumes finds what would be lost with each machine. The reader is that of the nodes' cluster.
func (f *Inventory) ReadVolumes(ctx context.Context, c client.Reader) error {
	nodes, names := make([]localvolume.Node, 0, len(f.Nodes)), map[string]bool{}
	for _, n := range f.Nodes {
		nodes, names[n.Name] = append(nodes, localvolume.Node{Name: n.Name, Labels: n.Labels, Ready: n.Ready}), true
	}
	// A machine whose Node is deleted still has its disks.
	for _, m := range f.Machines {
		if name := m.nodeName(); name != "" && !names[name] {
			nodes = append(nodes, localvolume.Node{Name: name, Labels: map[string]string{corev1.LabelHostname: name}})
		}
	}
	found, err := localvolume.Find(ctx, c, nodes)
	for _, m := range f.Machines {
		m.Volumes = found[m.nodeName()]
	}
	return err
}

func (m *Machine) nodeName() string {
	if m.Node != nil {
		return m.Node.Name
	}
	return m.Status.NodeRef.Name
}

// VolumeLoss says which data would go with the machine, and how to allow that. It returns "" if there is none, or a person has allowed it.
func (m *Machine) VolumeLoss() string {
	if len(m.Volumes) == 0 || kubeadm.AllowsVolumeLoss(m.Annotations) || m.Node != nil && kubeadm.AllowsVolumeLoss(m.Node.Annotations) {
		return ""
	}
	holder, object := "node "+m.nodeName(), "node "+m.nodeName()
	if m.Node == nil {
		holder, object = "machine "+m.Name, fmt.Sprintf("-n %s machine %s", m.Namespace, m.Name)
	}
	return fmt.Sprintf("%s has the only copy of %s. Move that data, or give it up: kubectl annotate %s %s=true",
		holder, report.FirstNames(m.Volumes, 2), object, v1.AllowVolumeLossAnnotation)
}
