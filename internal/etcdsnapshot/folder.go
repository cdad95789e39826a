package etcdsnapshot

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// maxKept is the number of snapshots that stay on a node.
const maxKept = 3

const (
	timeLayout  = "20060102T150405Z"
	namePattern = `etcd-(\d{8}T\d{6}Z)-before-v([0-9][-+.0-9A-Za-z]*)\.db`
)

var (
	snapshotName = regexp.MustCompile(`^` + namePattern + `$`)
	// partialName is what atomicfile calls a snapshot until it is whole.
	partialName = regexp.MustCompile(`^\.` + namePattern + `\.\d+\.partial$`)
)

// Name is that of the file of a snapshot that precedes a Kubernetes version. Names sort by time.
func Name(version string, at time.Time) string {
	return fmt.Sprintf("etcd-%s-before-v%s.db", at.UTC().Format(timeLayout), version)
}

// parseName is the reverse of Name.
func parseName(name string) (version string, at time.Time, ok bool) {
	m := snapshotName.FindStringSubmatch(name)
	if m == nil {
		return "", time.Time{}, false
	}
	at, err := time.Parse(timeLayout, m[1])
	return m[2], at, err == nil
}

// nextName sorts after the earlier names even if the clock went back, as pruning goes by their order.
func nextName(earlier []string, version string, now time.Time) (string, error) {
	if len(earlier) > 0 {
		if _, latest, _ := parseName(earlier[0]); now.Before(latest.Add(time.Second)) {
			now = latest.Add(time.Second)
		}
	}
	name := Name(version, now)
	if _, _, ok := parseName(name); !ok {
		return "", fmt.Errorf("%q is not a Kubernetes version", version)
	}
	return name, nil
}

// Keep takes one node's snapshots, newest first, and returns those that stay, in the same order.
// The newest stays. Next comes the first one before each version: a later one follows a failed
// upgrade, and may hold its damage.
func Keep(paths []string) []string {
	var firsts, repeats []string
	for i := 1; i < len(paths); i++ {
		if slices.ContainsFunc(paths[i+1:], func(older string) bool { return versionOf(older) == versionOf(paths[i]) }) {
			repeats = append(repeats, paths[i])
		} else {
			firsts = append(firsts, paths[i])
		}
	}
	ranked := slices.Concat(paths[:min(1, len(paths))], firsts, repeats)
	kept := ranked[:min(maxKept, len(ranked))]
	return slices.DeleteFunc(slices.Clone(paths), func(p string) bool { return !slices.Contains(kept, p) })
}

func versionOf(file string) string {
	version, _, _ := parseName(path.Base(file))
	return version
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
		switch _, _, whole := parseName(entry.Name()); {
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
	kept := Keep(names)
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
