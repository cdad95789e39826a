// A binary with the names and the kinds of constant that kubeadm has, small enough to compile for any platform.
package main

import (
	"fmt"
	"os"

	"k8s.io/kubernetes/cmd/kubeadm/app/images"
)

func main() { fmt.Println(images.GetControlPlaneImages(os.Args[1], os.Args[2])) }
