// Package etcdsnapshot saves snapshots of a control plane's own etcd on its disk, verifies them,
// and keeps the last few.
package etcdsnapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
)

// Store is a folder of snapshots.
type Store struct {
	Dir string
	// Headroom is the number of bytes that a snapshot must leave free, as etcd is likely to be on the same disk.
	Headroom uint64
	// SilenceTimeout is how long etcd may stay silent.
	SilenceTimeout time.Duration
}

// Save takes a snapshot ahead of the upgrade to a Kubernetes version. Only once that is verified and
// on disk does it remove older ones. The result names no node.
func (s Store) Save(ctx context.Context, from Member, version string, now time.Time) (v1.EtcdSnapshot, error) {
	earlier, err := s.open()
	if err != nil {
		return v1.EtcdSnapshot{}, err
	}
	name, err := nextName(earlier, version, now)
	if err != nil {
		return v1.EtcdSnapshot{}, err
	}
	path := filepath.Join(s.Dir, name)
	var saved v1.EtcdSnapshot
	if err := atomicfile.Write(path, 0o600, func(f *os.File) (err error) {
		saved, err = s.fill(ctx, f, from)
		return err
	}); err != nil {
		return v1.EtcdSnapshot{}, err
	}
	saved.Path, saved.Time = path, metav1.NewTime(now)
	if err := syncDir(s.Dir); err != nil {
		return v1.EtcdSnapshot{}, err
	}
	return saved, s.prune(append([]string{name}, earlier...))
}

func (s Store) fill(ctx context.Context, f *os.File, from Member) (v1.EtcdSnapshot, error) {
	if err := s.download(ctx, from, f); err != nil {
		return v1.EtcdSnapshot{}, fmt.Errorf("save a snapshot of etcd at %s: %w", from.URL, err)
	}
	if err := flush(f); err != nil {
		return v1.EtcdSnapshot{}, err
	}
	saved, err := verify(f)
	if err != nil {
		return v1.EtcdSnapshot{}, fmt.Errorf("the snapshot of etcd at %s is damaged: %w; check the node's disk and etcd's log", from.URL, err)
	}
	return saved, nil
}

func (s Store) checkRoom(size uint64) error {
	free, err := freeSpace(s.Dir)
	if err != nil {
		return err
	}
	if free < size || free-size < s.Headroom {
		return fmt.Errorf("it takes %s and must leave %s for etcd, and %s has %s free; make room on that disk",
			humanize.IBytes(size), humanize.IBytes(s.Headroom), s.Dir, humanize.IBytes(free))
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
