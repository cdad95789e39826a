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

	"github.com/shturval-updater/shturval-updater/test/cache"
	"github.com/shturval-updater/shturval-updater/test/programs"
)

// These repeat what lab.sh sets up.
const (
	// Nodes is the most nodes that a cluster has. They are named n1, n2 and n3, and the control planes come first.
	Nodes = 3
	// Hub is the address of the nodes' gateway.
	Hub = "10.77.0.1"
	// Mirror is the registry and prefix that the cluster pulls from. It wants TLS and a password.
	Mirror = Hub + ":5000/platform"

	namespacePrefix = "/run/netns/shturval-lab-"
)

// IgnoredPreflightErrors names the checks of "kubeadm upgrade" that cannot pass in the prepared
// cluster, whose nodes are containers and which has no CoreDNS.
var IgnoredPreflightErrors = []string{"SystemVerification", "CoreDNSUnsupportedPlugins", "CoreDNSMigration"}

// Lab is the one lab that a machine can hold.
type Lab struct {
	dir  string
	lock *flock.Flock
}

// Start builds what the cache lacks, clears away an earlier lab, and starts the network and an empty mirror.
func Start(ctx context.Context) (*Lab, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the lab makes network namespaces and containers; run it as root")
	}
	dir, err := cache.Path("lab")
	if err != nil {
		return nil, err
	}
	// The namespaces' names are the machine's, whatever the cache folder.
	l := &Lab{dir: dir, lock: flock.New("/run/shturval-lab.lock")}
	if locked, err := l.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the lab: %w", err)
	} else if !locked {
		return nil, errors.New("another test is using the lab; wait until it ends")
	}
	for _, step := range []string{"build", "up"} {
		if _, err := script(ctx, step); err != nil {
			return nil, errors.Join(err, l.Close(ctx))
		}
	}
	return l, nil
}

// Close removes the nodes, the mirror and the network, even if ctx has ended.
func (l *Lab) Close(ctx context.Context) error {
	_, err := script(context.WithoutCancel(ctx), "down")
	return errors.Join(err, l.lock.Unlock())
}

// Shape counts a cluster's nodes. Several control planes are behind a load balancer on the hub, and without workers they take pods.
type Shape struct{ ControlPlanes, Nodes int }

// CreateCluster runs kubeadm on new hosts that are prepared for the mirror.
// The version's images must be in the mirror.
func (l *Lab) CreateCluster(ctx context.Context, kubernetes string, shape Shape) error {
	dir, err := programs.Kubernetes(ctx, kubernetes)
	if err != nil {
		return err
	}
	_, err = script(ctx, "cluster", dir, kubernetes, strconv.Itoa(shape.ControlPlanes), strconv.Itoa(shape.Nodes))
	return err
}

// AddProgram puts a program on the hub's PATH.
func (l *Lab) AddProgram(path string) error {
	return os.Symlink(path, l.Path("bin", filepath.Base(path)))
}

// Path names a file in a folder that goes with the lab.
func (l *Lab) Path(names ...string) string {
	return filepath.Join(l.dir, "run", filepath.Join(names...))
}

// CAFile holds the certificate of the CA that signed the mirror's.
func (l *Lab) CAFile() string { return l.Path("ca.crt") }

// DockerConfigFile holds the mirror's user and password.
func (l *Lab) DockerConfigFile() string { return l.Path("docker", "config.json") }

// Run runs a command on the hub and returns its standard output. The command finds the cluster,
// the mirror's CA and its password through the environment.
func (l *Lab) Run(ctx context.Context, command ...string) (string, error) {
	return script(ctx, append([]string{"run"}, command...)...)
}

// RunOnNode runs a command on node n, counted from 1, and returns its standard output.
func (l *Lab) RunOnNode(ctx context.Context, n int, command ...string) (string, error) {
	return script(ctx, append([]string{"node", strconv.Itoa(n)}, command...)...)
}

func script(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(programs.Root(), "test/lab/lab.sh"), args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// The children of a killed script keep its output open.
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("lab.sh %s: %w\n%s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
