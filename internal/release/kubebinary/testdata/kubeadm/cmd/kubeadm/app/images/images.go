package images

import (
	"fmt"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

//go:noinline
func GetKubernetesImage(name, version string) string { return name + ":" + version }

//go:noinline
func GetDNSImage(tag string) string { return fmt.Sprintf("%s:%s", "coredns", GetDNSImageTag(tag)) }

// GetDNSImageTag is a function of its own from 1.38 on.
//
//go:noinline
func GetDNSImageTag(tag string) string {
	if tag == "" {
		return constants.DNS
	}
	return tag
}

//go:noinline
func GetEtcdImageTag(version string) string {
	if tag, ok := constants.EtcdByMinor[version[0]]; ok {
		return tag
	}
	return constants.Etcd
}

//go:noinline
func GetControlPlaneImages(version, dnsTag string) []string {
	return []string{
		GetKubernetesImage("kube-apiserver", version),
		GetKubernetesImage("kube-controller-manager", version),
		GetKubernetesImage("kube-scheduler", version),
		GetKubernetesImage("kube-proxy", version),
		GetDNSImage(dnsTag),
		fmt.Sprintf("%s:%s", "pause", constants.Pause),
		GetEtcdImageTag(version),
	}
}
