// Package containerd points a node's containerd at a mirror. It keeps the administrator's settings, restarts
// containerd only for a change that needs it, and puts the old files back unless the node can then pull.
package containerd
