//go:build e2e && linux

// Package lab runs a real kubeadm cluster of up to three nodes and a mirror on this machine, in network
// namespaces with no way out. It needs root. lab.sh does the work on the hosts and the network.
package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/cache"
)

// These repeat what lab.sh sets up.
const (
	// Nodes is the most nodes that a cluster has. They are named n1, n2 and n3, and the control planes come first.
	Nodes = 3
	// Hub is the address of the nodes' gateway.
	Hub = "10.77.0.1"
	// Mirror is the registry and prefix that the cluster pulls from. It wants TLS and a password.
	Mirror = Hub + ":5000/platform"
)

// Address is that of node n, counted from 1.
func Address(n int) string { return "10.77.0.1" + strconv.Itoa(n) }

// Name tells apart the labs of one machine. They have the same addresses, each in networks of its own.
type Name string

// The labs are named for their clusters.
const (
	Prepared Name = "prepared"
	Ordinary Name = "ordinary"
)

// Lab is a network with a mirror, and room for one cluster.
type Lab struct {
	name Name
	dir  string
	lock *flock.Flock
}

// Start builds what the cache lacks, clears away an earlier lab of that name, and starts the network and an empty mirror.
func Start(ctx context.Context, name Name) (*Lab, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the lab makes network namespaces and containers; run it as root")
	}
	dir, err := cache.Path("lab")
	if err != nil {
		return nil, err
	}
	// The namespaces' names are the machine's, whatever the cache folder.
	l := &Lab{name: name, dir: dir, lock: flock.New("/run/shturval-" + string(name) + ".lock")}
	if locked, err := l.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the lab: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another test is using the %s lab; wait until it ends", name)
	}
	for _, step := range []string{"build", "up"} {
		if _, err := l.script(ctx, step); err != nil {
			return nil, errors.Join(err, l.Close(ctx))
		}
	}
	return l, nil
}

// Close removes the nodes, the mirror and the network, even if ctx has ended.
func (l *Lab) Close(ctx context.Context) error {
	_, err := l.script(context.WithoutCancel(ctx), "down")
	return errors.Join(err, l.lock.Unlock())
}

// Shape counts a cluster's nodes. Several control planes are behind a load balancer on the hub, and without workers they take pods.
type Shape struct {
	ControlPlanes, Nodes int
	// DNS has kubeadm install CoreDNS. Without it, kubeadm-config has dns.disabled.
	DNS bool
}

// CreateCluster runs kubeadm on new hosts that are prepared for the mirror.
// The version's images must be in the mirror.
func (l *Lab) CreateCluster(ctx context.Context, kubernetes string, shape Shape) error {
	dir, err := binaries.Kubernetes(ctx, kubernetes)
	if err != nil {
		return err
	}
	tags, err := KubeadmTags(ctx, kubernetes)
	if err != nil {
		return err
	}
	etcd, err := etcdOf(tags["etcd"]).Binaries(ctx)
	if err != nil {
		return err
	}
	_, err = l.script(ctx, "cluster", dir, etcd, kubernetes, strconv.Itoa(shape.ControlPlanes), strconv.Itoa(shape.Nodes), strconv.FormatBool(shape.DNS))
	return err
}

// AddBinary puts a binary on the hub's PATH.
func (l *Lab) AddBinary(path string) error {
	return os.Symlink(path, l.Path("bin", filepath.Base(path)))
}

// Path names a file in a folder that goes with the lab.
func (l *Lab) Path(names ...string) string {
	return filepath.Join(l.dir, string(l.name), filepath.Join(names...))
}

// CAFile holds the certificate of the CA that signed the mirror's.
func (l *Lab) CAFile() string { return l.Path("ca.crt") }

// PullLogin returns the mirror's second user, which is for the cluster, and the file with its password.
func (l *Lab) PullLogin() (user, passwordFile string) { return "nodes", l.Path("nodes-password") }

// DockerConfigFile holds the mirror's user and password.
func (l *Lab) DockerConfigFile() string { return l.Path("docker", "config.json") }

// Run runs a command on the hub and returns its standard output. The command finds the cluster,
// the mirror's CA and its password through the environment.
func (l *Lab) Run(ctx context.Context, command ...string) (string, error) {
	return l.script(ctx, append([]string{"run"}, command...)...)
}

// RunOnNode runs a command on node n, counted from 1, and returns its standard output.
func (l *Lab) RunOnNode(ctx context.Context, n int, command ...string) (string, error) {
	return l.script(ctx, append([]string{"node", strconv.Itoa(n)}, command...)...)
}

func (l *Lab) script(ctx context.Context, args ...string) (string, error) {
	return script(ctx, l.name, args...)
}

func script(ctx context.Context, name Name, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(binaries.Root(), "test/lab/lab.sh"), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "LAB="+string(name)), &stdout, &stderr
	// The children of a killed script keep its output open.
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("lab.sh %s: %w\n%s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
