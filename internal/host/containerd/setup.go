package containerd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

// daemon is a running containerd.
type daemon interface {
	// dump has containerd load the files as they are now, and returns the settings that result.
	dump(context.Context) (configFile, error)
	// restartable says why a restart would disturb the containers.
	restartable(context.Context) error
	// restart returns once the CRI service answers again.
	restart(context.Context) error
	// pull asks as the kubelet does for a pod that has no pull Secret.
	pull(ctx context.Context, image string) error
}

type node struct {
	daemon
	layout
	// pending exists while containerd has not read the files on disk, so that a run that was killed is finished by the next.
	pending string
}

func (n node) setUp(ctx context.Context, s nodeconfig.Settings) (nodeconfig.Result, error) {
	now, err := n.dump(ctx)
	if err != nil {
		return nodeconfig.Result{}, fmt.Errorf("containerd refuses its present settings, so nothing was changed: %w", err)
	}
	// Another release's pause image is as good, and not worth a restart.
	if present := now.content.Text(now.sandboxImage()...); strings.HasPrefix(present, s.Mirror.String()+"/") && n.pull(ctx, present) == nil {
		s.SandboxImage = ""
	}
	d, err := plan(n.layout, now, s)
	if err != nil {
		return nodeconfig.Result{}, err
	}
	_, notPending := os.Stat(n.pending)
	result := nodeconfig.Result{Changed: len(d.changes), Restarted: d.needsRestart() || notPending == nil, NoLogin: s.DropLogin}
	if result.Restarted {
		if err := n.restartable(ctx); err != nil {
			return nodeconfig.Result{}, err
		}
		if err := os.WriteFile(n.pending, nil, 0o600); err != nil {
			return nodeconfig.Result{}, err
		}
	}
	backup := n.newBackup()
	if restarted, err := n.apply(ctx, d, s, backup, result.Restarted); err != nil {
		return nodeconfig.Result{}, n.goBack(ctx, d, restarted, err)
	}
	if _, err := os.Stat(backup); err == nil && result.Changed > 0 {
		result.Backup = backup
	}
	if former := now.login(s.Mirror.Host); former != loginAfter(s, now) {
		err = former.erase(n.backups())
	}
	return result, errors.Join(err, os.RemoveAll(n.pending))
}

func (n node) apply(ctx context.Context, d *draft, s nodeconfig.Settings, backup string, restart bool) (restarted bool, err error) {
	if err := d.commit(backup); err != nil {
		return false, err
	}
	if restart {
		dump, err := n.dump(ctx)
		if err != nil {
			return false, fmt.Errorf("containerd refuses the new settings: %w", err)
		}
		if err := inForce(s, dump); err != nil {
			return false, err
		}
		if err := n.restart(ctx); err != nil {
			return true, fmt.Errorf("containerd did not come up with the new settings: %w", err)
		}
	}
	// No new pod could start with a sandbox image that the node cannot get.
	if s.SandboxImage != "" {
		if err := n.pull(ctx, s.SandboxImage); err != nil {
			return restart, err
		}
	}
	return restart, n.pull(ctx, s.Proof)
}

func (n node) goBack(ctx context.Context, d *draft, restarted bool, cause error) error {
	err := d.restore()
	if err == nil && restarted {
		err = n.restart(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w. Going back failed too: %w. The former files are below %s; see journalctl -u containerd",
			cause, err, n.backups())
	}
	if len(d.undo) > 0 {
		cause = fmt.Errorf("%w. The former settings are back in place", cause)
	}
	return errors.Join(cause, os.RemoveAll(n.pending))
}
