package hosttask

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"
)

// MaxSnapshots is the number of snapshots that stay on a node.
const MaxSnapshots = 3

const (
	timeLayout = "20060102T150405Z"
	// SnapshotPattern matches the name of a snapshot's file.
	SnapshotPattern = `etcd-(\d{8}T\d{6}Z)-before-v([0-9][-+.0-9A-Za-z]*)\.db`
)

var snapshotName = regexp.MustCompile(`^` + SnapshotPattern + `$`)

// SnapshotName is that of the file of a snapshot that precedes a Kubernetes version. Names sort by time.
func SnapshotName(version string, at time.Time) string {
	return fmt.Sprintf("etcd-%s-before-v%s.db", at.UTC().Format(timeLayout), version)
}

// ParseSnapshotName is the reverse of SnapshotName.
func ParseSnapshotName(name string) (version string, at time.Time, ok bool) {
	m := snapshotName.FindStringSubmatch(name)
	if m == nil {
		return "", time.Time{}, false
	}
	at, err := time.Parse(timeLayout, m[1])
	return m[2], at, err == nil
}

// KeepSnapshots takes one node's snapshots, newest first, and returns those that stay, in the same order.
// The newest stays. Next comes the first one before each version: a later one follows a failed
// upgrade, and may hold its damage.
func KeepSnapshots(paths []string) []string {
	var firsts, repeats []string
	for i := 1; i < len(paths); i++ {
		if slices.ContainsFunc(paths[i+1:], func(older string) bool { return versionOf(older) == versionOf(paths[i]) }) {
			repeats = append(repeats, paths[i])
		} else {
			firsts = append(firsts, paths[i])
		}
	}
	ranked := slices.Concat(paths[:min(1, len(paths))], firsts, repeats)
	kept := ranked[:min(MaxSnapshots, len(ranked))]
	return slices.DeleteFunc(slices.Clone(paths), func(p string) bool { return !slices.Contains(kept, p) })
}

func versionOf(file string) string {
	version, _, _ := ParseSnapshotName(path.Base(file))
	return version
}
