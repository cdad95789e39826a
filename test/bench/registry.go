package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/shturval-updater/shturval-updater/test/loopback"
	"github.com/shturval-updater/shturval-updater/test/sandbox/process"
)

// prefix is where every tool puts its repositories.
const prefix = "bench"

// registryConfig is Debian's, without its password.
const registryConfig = `version: 0.1
log:
  fields: {service: registry}
storage:
  cache: {blobdescriptor: inmemory}
  filesystem: {rootdirectory: %q}
  delete: {enabled: true}
http:
  addr: %s
  headers: {X-Content-Type-Options: [nosniff]}
health:
  storagedriver: {enabled: true, interval: 10s, threshold: 3}
`

// registry is a process that started with empty storage.
type registry struct {
	dir     string
	port    *loopback.Port
	process *process.Process
}

func (b *bench) startRegistry(ctx context.Context, major string) (r *registry, err error) {
	r = &registry{}
	if r.dir, err = os.MkdirTemp(b.work, "registry-"); err != nil {
		return nil, err
	}
	if r.port, err = loopback.Reserve(); err != nil {
		return nil, err
	}
	if err := r.start(ctx, b.binaries[registryBinary(major)]); err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *registry) start(ctx context.Context, binary string) (err error) {
	config := filepath.Join(r.dir, "config.yml")
	if err := os.WriteFile(config, fmt.Appendf(nil, registryConfig, filepath.Join(r.dir, "storage"), r.port.Address()), 0o600); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, binary, "serve", config)
	// Version 3 would otherwise send traces to a collector.
	cmd.Env = []string{"OTEL_TRACES_EXPORTER=none"}
	if r.process, err = process.Start(cmd, r.log()); err != nil {
		return err
	}
	for deadline := time.After(30 * time.Second); ; {
		if _, err := r.head(ctx, ""); err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-r.process.Done():
		case <-deadline:
		}
		return fmt.Errorf("%s did not start\n%s", binary, process.Tail(r.log(), 10))
	}
}

func (r *registry) log() string { return filepath.Join(r.dir, "log") }

func (r *registry) close() error {
	if r.process != nil {
		r.process.Kill()
	}
	r.port.Release()
	return os.RemoveAll(r.dir)
}

// direct goes round the relay and any proxy.
var direct = &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}

// head fails unless the registry has what lies at a path below /v2/.
func (r *registry) head(ctx context.Context, path string) (http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, "http://"+r.port.Address()+"/v2/"+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json")
	resp, err := direct.Do(req)
	if err != nil {
		return nil, err
	}
	if err := resp.Body.Close(); err != nil || resp.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the registry answers %s for %s", resp.Status, path), err)
	}
	return resp.Header, nil
}

var accessLine = regexp.MustCompile(`\] "([A-Z]+) /\S* HTTP/1`)

// logged counts the lines of the access log so far.
func (r *registry) logged() (requests, writes int, err error) {
	text, err := os.ReadFile(r.log())
	for _, match := range accessLine.FindAllSubmatch(text, -1) {
		requests++
		if method := string(match[1]); method != http.MethodGet && method != http.MethodHead {
			writes++
		}
	}
	return requests, writes, err
}
