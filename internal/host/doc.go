// Package host does the updater's work on a node: it stages Kubernetes binaries and images, saves etcd, runs
// kubeadm, replaces the kubelet and other host components, and runs a release's script.
// A privileged pod starts it, and the part that changes the host runs under the
// host's systemd, so that it outlives the pod, the kubelet and the API server.
package host
