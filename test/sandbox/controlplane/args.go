package controlplane

import "strconv"

func (c *ControlPlane) etcdArgs() []string {
	clients, peers := "http://"+c.etcdPort.Address(), "http://"+c.peerPort.Address()
	return []string{
		"--data-dir=" + c.path("etcd"),
		"--listen-client-urls=" + clients,
		"--advertise-client-urls=" + clients,
		"--listen-peer-urls=" + peers,
		"--initial-advertise-peer-urls=" + peers,
		"--initial-cluster=default=" + peers,
		"--heartbeat-interval=100",
		"--election-timeout=500",
		"--unsafe-no-fsync",
		"--backend-batch-interval=1s",
	}
}

func (c *ControlPlane) apiServerArgs() []string {
	args := []string{
		"--etcd-servers=http://" + c.etcdPort.Address(),
		"--bind-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(c.apiPort.Number),
		// The "kubernetes" Service cannot have a loopback endpoint.
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=" + c.path(certFile),
		"--tls-private-key-file=" + c.path(keyFile),
		"--client-ca-file=" + c.path(caFile),
		"--token-auth-file=" + c.path(tokenFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=" + c.path(signingKeyFile),
		"--service-account-signing-key-file=" + c.path(signingKeyFile),
		"--allow-privileged",
		"--egress-selector-config-file=" + c.path(egressFile),
	}
	if !c.opts.Large {
		args = append(args, "--enable-priority-and-fairness=false")
	}
	if c.opts.APIOnly {
		args = append(args, "--disable-admission-plugins=ServiceAccount")
	}
	return append(args, c.opts.APIServerArgs...)
}

func (c *ControlPlane) controllerManagerArgs() []string {
	return append(c.clientArgs(),
		"--root-ca-file="+c.path(caFile),
		"--service-account-private-key-file="+c.path(signingKeyFile),
		"--flex-volume-plugin-dir="+c.path("volume-plugins"),
		"--pvclaimbinder-sync-period=1s",
		// A simulated node fails only when a test says so, and not because a busy machine has delayed its heartbeat.
		"--node-monitor-grace-period=24h",
		"--node-startup-grace-period=24h",
	)
}

func (c *ControlPlane) schedulerArgs() []string {
	// The scheduler's queue can hear that a claim is bound before its volume cache does. The pod is then refused again, and no
	// event follows. It waits for the sweep of unschedulable pods, which by default takes only those older than five minutes.
	return append(c.clientArgs(), "--pod-max-in-unschedulable-pods-duration=1s")
}

// clientArgs are those that the scheduler and the controller manager share.
func (c *ControlPlane) clientArgs() []string {
	return []string{
		"--kubeconfig=" + c.Kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=500",
		"--kube-api-burst=500",
	}
}
