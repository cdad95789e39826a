package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/loopback"
	"github.com/shturval-updater/shturval-updater/test/sandbox/process"
)

// requireIsolation keeps core's webhook, which has no flag for its address, off the machine's networks.
func requireIsolation() error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		// Some kernels put tunnel devices, which are down, into every namespace.
		if i.Flags&net.FlagLoopback == 0 && i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("the webhook of Cluster API would listen on %s; run this test in a network namespace "+
				"that has only loopback, with: make test-cluster-api TESTFLAGS='-run NAME'", i.Name)
		}
	}
	return err
}

func (r *Rig) startCore() {
	r.t.Helper()
	core, err := binaries.ClusterAPI(r.t.Context())
	r.must(err)
	port, err := loopback.Reserve()
	r.must(err)
	r.t.Cleanup(port.Release)
	identity, err := loopback.NewCertificate()
	r.must(err)
	r.must(errors.Join(
		os.WriteFile(filepath.Join(r.dir, "tls.crt"), identity.Cert, 0o600),
		os.WriteFile(filepath.Join(r.dir, "tls.key"), identity.Key, 0o600),
	))
	r.installCRDs(core.Source)
	r.installWebhooks(core.Source, port.Address(), identity.CA)
	r.runCore(core.Binary, port)
}

func (r *Rig) runCore(binary string, port *loopback.Port) {
	r.t.Helper()
	cmd := exec.CommandContext(context.WithoutCancel(r.t.Context()), binary, r.coreArgs(port.Number)...)
	cmd.Env = []string{"GOMAXPROCS=1", "GOGC=400"}
	log := filepath.Join(r.dir, "core.log")
	core, err := process.Start(cmd, log)
	r.must(err)
	r.t.Cleanup(func() {
		core.Kill()
		if r.t.Failed() {
			r.t.Log(process.Tail(log, 10))
		}
	})
	r.await("the webhook of Cluster API", func(ctx context.Context) error {
		select {
		case <-core.Done():
			r.t.Fatalf("Cluster API's controller ended with code %d", core.ExitCode())
		default:
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", port.Address())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// coreArgs leave on the feature ReconcilerRateLimiting, which reconciles an object at most once a second.
// It is also what keeps a MachineSet from acting on a stale cache and creating too many Machines.
func (r *Rig) coreArgs(webhookPort int) []string {
	return []string{
		"--kubeconfig=" + r.Kubeconfig,
		"--webhook-port=" + strconv.Itoa(webhookPort),
		"--webhook-cert-dir=" + r.dir,
		"--health-addr=0",
		"--diagnostics-address=0",
		"--insecure-diagnostics",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
		"--clustercache-client-qps=200",
		"--clustercache-client-burst=300",
	}
}
