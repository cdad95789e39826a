// Package outdated finds the nodes that are behind the installed release between updates, such as one that has joined on an older kubelet.
package outdated
