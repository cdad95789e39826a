// Command standin takes the place of kubeadm, kubelet and kubectl in a release for simulated nodes, which run none of them.
package main

// version is stamped as Kubernetes stamps its own.
var version string

func main() { println("a stand-in for Kubernetes", version) }
