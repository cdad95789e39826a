package etcdsnapshot

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/loopback"
	"github.com/shturval-updater/shturval-updater/test/sandbox/process"
)

// ample is far above what anything takes, as tests share the machine with the compiler.
const ample = 3 * time.Minute

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func newStore(t *testing.T) Store { return Store{Dir: t.TempDir(), SilenceTimeout: ample} }

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range must(os.ReadDir(dir)) {
		got = append(got, entry.Name())
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

// newClient writes a client certificate that is its own CA.
func newClient(t *testing.T) (cert, key string) {
	dir, private := t.TempDir(), ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kube-apiserver-etcd-client"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	return write(t, dir, "client.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		write(t, dir, "client.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
}

func reserve(t *testing.T) string {
	port := must(loopback.Reserve())
	t.Cleanup(port.Release)
	return port.Address()
}

// startEtcd runs a real etcd that lets only the returned member's certificate in.
func startEtcd(t *testing.T) Member {
	dir, server, peers := t.TempDir(), must(loopback.NewCertificate()), "http://"+reserve(t)
	m := Member{URL: "https://" + reserve(t), CA: write(t, dir, "ca.crt", server.CA)}
	m.Cert, m.Key = newClient(t)
	cmd := exec.Command(must(binaries.Tool(t.Context(), "etcd")),
		"--data-dir="+filepath.Join(dir, "data"), "--listen-client-urls="+m.URL, "--advertise-client-urls="+m.URL,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers,
		"--cert-file="+write(t, dir, "server.crt", server.Cert), "--key-file="+write(t, dir, "server.key", server.Key),
		"--client-cert-auth", "--trusted-ca-file="+m.Cert, "--enable-grpc-gateway=false",
		"--heartbeat-interval=20", "--election-timeout=100", "--unsafe-no-fsync")
	cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}
	t.Cleanup(must(process.Start(cmd, filepath.Join(dir, "log"))).Kill)
	return m
}

// put waits for etcd, writes keys of 1 KiB, and returns the revision.
func put(t *testing.T, m Member, keys int) (revision int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), ample)
	defer cancel()
	conn := must(m.connect())
	defer func() { _ = conn.Close() }()
	for i := range keys {
		request := &etcdserverpb.PutRequest{Key: fmt.Appendf(nil, "/registry/secrets/%d", i), Value: make([]byte, 1024)}
		answer, err := etcdserverpb.NewKVClient(conn).Put(ctx, request, grpc.WaitForReady(true))
		if err != nil {
			t.Fatal(err)
		}
		revision = answer.GetHeader().GetRevision()
	}
	return revision
}
