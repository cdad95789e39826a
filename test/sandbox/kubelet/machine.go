package kubelet

import (
	"context"
	"sync"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"
)

const diskSize = 100 << 30

// machine is what only a node's kubelet tells about it.
type machine struct {
	mu            sync.Mutex
	settings      *kubeletconfig.KubeletConfiguration
	freeDisk      uint64
	cgroupVersion int
	unreachable   bool
}

func (m *machine) init() {
	m.settings, m.freeDisk, m.cgroupVersion = withDefaults(kubeadmSettings()), diskSize/2, 2
}

// withDefaults adds a few of the defaults that a kubelet shows beside what its file says.
func withDefaults(settings *kubeletconfig.KubeletConfiguration) *kubeletconfig.KubeletConfiguration {
	if settings.MaxPods == 0 {
		settings.MaxPods = 110
	}
	if settings.EvictionHard == nil {
		settings.EvictionHard = map[string]string{"memory.available": "100Mi", "nodefs.available": "10%", "imagefs.available": "15%"}
	}
	settings.ContainerRuntimeEndpoint = "unix:///var/run/containerd/containerd.sock"
	return settings
}

// EditKubelet changes a kubelet's settings, as an edit of its config.yaml does. The kubelet's upgrade erases that.
func (n *Nodes) EditKubelet(name string, edit func(*kubeletconfig.KubeletConfiguration)) error {
	return n.changeMachine(name, func(m *machine) { edit(m.settings) })
}

// SetFreeDisk sets the free bytes of a node's one disk. That has 100 GiB, half of them free at first,
// and the kubelet's eviction threshold is 15 GiB.
func (n *Nodes) SetFreeDisk(name string, bytes uint64) error {
	return n.changeMachine(name, func(m *machine) { m.freeDisk = bytes })
}

// SetCgroupVersion sets a node's cgroup version, which is 2 at first.
func (n *Nodes) SetCgroupVersion(name string, version int) error {
	return n.changeMachine(name, func(m *machine) { m.cgroupVersion = version })
}

// SetKubeletReachable says whether the API server gets answers from a kubelet. The node stays Ready.
func (n *Nodes) SetKubeletReachable(name string, reachable bool) error {
	return n.changeMachine(name, func(m *machine) { m.unreachable = !reachable })
}

func (n *Nodes) resetKubelet(ctx context.Context, name string) error {
	settings, err := readConfig[kubeletconfig.KubeletConfiguration](ctx, n, kubeletConfig, kubeletKey)
	if err != nil {
		return err
	}
	return n.changeMachine(name, func(m *machine) { m.settings = withDefaults(settings) })
}

func (n *Nodes) changeMachine(name string, change func(*machine)) error {
	node, err := n.find(name)
	if err != nil {
		return err
	}
	node.machine.mu.Lock()
	defer node.machine.mu.Unlock()
	change(&node.machine)
	return nil
}
