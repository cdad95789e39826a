package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/shturval-updater/shturval-updater/internal/base/atomicfile"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const (
	// pauseFlag is one that kubeadm gave every kubelet up to 1.34, and that stops a later one.
	// Only kubeadm 1.35 takes it out, and a node that lags may never run that.
	pauseFlag      = "--pod-infra-container-image"
	pauseFlagMinor = 35
)

var pauseFlagText = regexp.MustCompile(` ?` + pauseFlag + `[= ][^\s"']*`)

func refusesPauseFlag(t hosttask.Task) bool {
	return reaches(t, version.MajorMinor(1, pauseFlagMinor))
}

func removePauseFlag(file string) error {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !pauseFlagText.Match(text) {
		return nil
	} else if err != nil {
		return err
	}
	return rewrite(file, pauseFlagText.ReplaceAll(text, nil))
}

// rewrite keeps the mode of a file that is there, and a link to it.
func rewrite(file string, text []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(file); err == nil {
		mode = info.Mode().Perm()
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	return atomicfile.WriteBytes(file, mode, text)
}
