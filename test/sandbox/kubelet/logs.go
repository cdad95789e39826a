package kubelet

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// AppendLog adds to the log of a pod. Otherwise only the updater's pods have one.
func (n *Nodes) AppendLog(pod, text string) error {
	file, err := os.OpenFile(filepath.Join(n.opts.Dir, pod+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// serveLog answers /containerLogs/NAMESPACE/POD/CONTAINER.
func (n *Nodes) serveLog(w http.ResponseWriter, r *http.Request) {
	text, _ := os.ReadFile(filepath.Join(n.opts.Dir, path.Base(path.Dir(r.URL.Path))+".log")) // Without a file, the log is empty.
	lines := slices.Collect(strings.Lines(string(text)))
	if tail, err := strconv.Atoi(r.URL.Query().Get("tailLines")); err == nil {
		lines = lines[max(0, len(lines)-tail):]
	}
	_, _ = io.WriteString(w, strings.Join(lines, ""))
}
