package testregistry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/loopback"
)

// IsZot is true where TEST_REGISTRY=zot puts zot in the place of distribution.
func IsZot() bool { return os.Getenv("TEST_REGISTRY") == "zot" }

// zot is a process of its own, behind a proxy.
type zot struct {
	*httputil.ReverseProxy
	cmd  *exec.Cmd
	port *loopback.Port
}

// zotConfig turns on Docker's media types, which zot refuses by default.
const zotConfig = `{
  "storage": {"rootDirectory": %q, "gc": false},
  "http": {"address": "127.0.0.1", "port": "%d", "compat": ["docker2s2"]%s},
  "log": {"level": "error"}
}`

func startZot(dir string, opts Options) (*zot, error) {
	ctx := context.Background()
	binary, err := binaries.Zot(ctx)
	if err != nil {
		return nil, err
	}
	z, config, auth := &zot{}, filepath.Join(dir, "zot.json"), ""
	if opts.Username != "" {
		auth, err = fmt.Sprintf(`, "auth": {"htpasswd": {"path": %q}}`, dir+"/htpasswd"), writeUser(dir+"/htpasswd", opts.Username, opts.Password)
	}
	if err = cmp.Or(err, os.MkdirAll(dir, 0o750)); err == nil {
		z.port, err = loopback.Reserve()
	}
	if err != nil {
		return nil, err
	}
	z.ReverseProxy = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: z.port.Address()})
	z.ErrorLog, z.cmd = log.New(io.Discard, "", 0), exec.CommandContext(ctx, binary, "serve", config)
	if err := os.WriteFile(config, fmt.Appendf(nil, zotConfig, dir+"/zot", z.port.Number, auth), 0o600); err != nil {
		return nil, errors.Join(err, z.Close())
	}
	if err = z.cmd.Start(); err == nil {
		err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", z.port.Address())
			return err == nil && conn.Close() == nil, nil
		})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start zot: %w", err), z.Close())
	}
	return z, nil
}

func (*zot) Wait() {}

func (z *zot) Close() error {
	defer z.port.Release()
	if z.cmd.Process != nil {
		_, _ = z.cmd.Process.Kill(), z.cmd.Wait()
	}
	return nil
}
