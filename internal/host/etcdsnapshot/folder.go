package etcdsnapshot

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

// partialName is what atomicfile calls a snapshot until it is whole.
var partialName = regexp.MustCompile(`^\.` + hosttask.SnapshotPattern + `\.\d+\.partial$`)

// nextName sorts after the earlier names even if the clock went back, as pruning goes by their order.
func nextName(earlier []string, version string, now time.Time) (string, error) {
	if len(earlier) > 0 {
		if _, latest, _ := hosttask.ParseSnapshotName(earlier[0]); now.Before(latest.Add(time.Second)) {
			now = latest.Add(time.Second)
		}
	}
	name := hosttask.SnapshotName(version, now)
	if _, _, ok := hosttask.ParseSnapshotName(name); !ok {
		return "", fmt.Errorf("%q is not a Kubernetes version", version)
	}
	return name, nil
}

// open makes the folder, clears away what a killed run left, and returns the snapshots' names, newest first.
func (s Store) open() (names []string, err error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range slices.Backward(entries) {
		switch _, _, whole := hosttask.ParseSnapshotName(entry.Name()); {
		case !entry.Type().IsRegular():
		case whole:
			names = append(names, entry.Name())
		case partialName.MatchString(entry.Name()):
			if err := os.Remove(filepath.Join(s.Dir, entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}

func (s Store) prune(names []string) error {
	kept := hosttask.KeepSnapshots(names)
	for _, name := range names {
		if slices.Contains(kept, name) {
			continue
		}
		if err := os.Remove(filepath.Join(s.Dir, name)); err != nil {
			return fmt.Errorf("prune the snapshots of etcd: %w", err)
		}
	}
	return nil
}
