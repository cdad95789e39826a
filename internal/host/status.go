package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

const (
	stateRunning     = "Running"
	stateSucceeded   = "Succeeded"
	stateFailed      = "Failed"
	stateInterrupted = "Interrupted"
)

// hostStatus is the JSON of "updater host status".
type hostStatus struct {
	Task       hosttask.Action `json:"task"`
	Kubernetes string          `json:"kubernetes"`
	State      string          `json:"state"`
	Ended      time.Time       `json:"ended,omitzero"`
	Error      string          `json:"error,omitempty"`
	Log        string          `json:"log"`
	// APIServer is "ready", or why it is not.
	APIServer string `json:"apiServer"`
	Kubelet   string `json:"kubelet"`
	// ControlPlane maps each static pod to the state of its newest container.
	ControlPlane map[string]string `json:"controlPlane,omitempty"`
	EtcdSnapshot string            `json:"etcdSnapshot,omitempty"`
}

func newStatusCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use: "status", Short: "Show the latest task on this host, and what runs here", Example: "  sudo updater host status", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "text" && output != "json" {
				return fmt.Errorf("--output is text or json, not %q", output)
			}
			s, err := local(cmd).status(cmd.Context())
			if err != nil {
				return err
			} else if output == "json" {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(s)
			}
			return s.write(cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	return cmd
}

// latest returns the latest task that changed this host, and how it ended.
func (h machine) latest(ctx context.Context) (t hosttask.Task, r result, state string, err error) {
	switch err := h.read("task.json", &t); {
	case errors.Is(err, fs.ErrNotExist):
		return t, r, "", errors.New("the updater has not changed this host yet")
	case errors.Is(err, fs.ErrPermission):
		return t, r, "", errors.New("run this as root")
	case err != nil:
		return t, r, "", err
	}
	if running, err := unitRuns(ctx); running || err != nil {
		return t, r, stateRunning, err
	}
	switch err := h.read("result.json", &r); {
	case errors.Is(err, fs.ErrNotExist), err == nil && r.Attempt != t.Attempt:
		return t, result{}, stateInterrupted, nil
	case r.Error != "":
		return t, r, stateFailed, nil
	default:
		return t, r, stateSucceeded, err
	}
}

func (h machine) status(ctx context.Context) (hostStatus, error) {
	t, r, state, err := h.latest(ctx)
	if err != nil {
		return hostStatus{}, err
	}
	s := hostStatus{
		Task: t.Action, Kubernetes: t.Version, State: state, Ended: r.Ended, Error: r.Error, Log: filepath.Join(h.Dir, logFile),
		APIServer: "ready", Kubelet: kubeletState(ctx), ControlPlane: staticPods(ctx),
	}
	if err := h.askAPIServer(ctx, t); err != nil {
		s.APIServer = "not ready: " + lastLine(err)
	}
	if snapshots, _ := filepath.Glob(filepath.Join(h.Dir, snapshotFolder, "etcd-*.db")); len(snapshots) > 0 {
		s.EtcdSnapshot = snapshots[len(snapshots)-1]
	}
	return s, nil
}

func kubeletState(ctx context.Context) string {
	k, err := findKubelet(ctx)
	if err != nil {
		return err.Error()
	}
	state, _ := UnitProperty(ctx, "kubelet.service", "SubState")
	if v, err := binaryVersion(ctx, k.binary); err == nil {
		return v.String() + ", " + state
	}
	return k.binary + " does not run"
}

// staticPods asks the container runtime. It returns nil on a worker.
func staticPods(ctx context.Context) map[string]string {
	if _, err := os.Stat("/etc/kubernetes/pki/apiserver.crt"); err != nil {
		return nil
	}
	containers, err := systemContainers(ctx)
	pods := map[string]string{}
	for _, name := range controlPlanePods {
		_, missing := os.Stat(manifest(name))
		i := slices.IndexFunc(containers, func(c *cri.Container) bool { return c.GetMetadata().GetName() == name })
		switch {
		case missing != nil && name == "etcd" && i < 0: // external
		case missing != nil:
			pods[name] = "its manifest is missing"
		case err != nil:
			pods[name] = "unknown: " + err.Error()
		case i < 0:
			pods[name] = "no container"
		default:
			c := containers[i]
			pods[name] = fmt.Sprintf("%s, container %.13s, %d restarts", strings.ToLower(strings.TrimPrefix(c.GetState().String(), "CONTAINER_")), c.GetId(), c.GetMetadata().GetAttempt())
		}
	}
	return pods
}

// systemContainers returns those of kube-system, newest first.
func systemContainers(ctx context.Context) ([]*cri.Container, error) {
	conn, err := connectRuntime()
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	list, err := cri.NewRuntimeServiceClient(conn).ListContainers(ctx, &cri.ListContainersRequest{
		Filter: &cri.ContainerFilter{LabelSelector: map[string]string{"io.kubernetes.pod.namespace": "kube-system"}},
	})
	containers := list.GetContainers()
	slices.SortFunc(containers, func(a, b *cri.Container) int { return cmp.Compare(b.GetCreatedAt(), a.GetCreatedAt()) })
	return containers, err
}

func (s hostStatus) write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	state := s.State
	if !s.Ended.IsZero() {
		state += " at " + s.Ended.Format(time.RFC3339)
	}
	fmt.Fprintf(w, "Task:\t%s, for Kubernetes %s\nState:\t%s\nLog:\t%s\nAPI server:\t%s\nkubelet:\t%s\n", s.Task, s.Kubernetes, state, s.Log, s.APIServer, s.Kubelet)
	for _, name := range slices.Sorted(maps.Keys(s.ControlPlane)) {
		fmt.Fprintf(w, "%s:\t%s\n", name, s.ControlPlane[name])
	}
	if s.EtcdSnapshot != "" {
		fmt.Fprintf(w, "etcd snapshot:\t%s\n", s.EtcdSnapshot)
	}
	err := w.Flush()
	if s.Error != "" {
		fmt.Fprintf(out, "\n%s\n", s.Error)
	}
	if s.State == stateFailed || s.State == stateInterrupted {
		fmt.Fprintln(out, "\nFix the cause, and then run: updater host retry")
	}
	return err
}
