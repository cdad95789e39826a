package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
	"github.com/shturval-updater/shturval-updater/internal/nodes/drain"
)

// drainPreview is the result of a dry run.
type drainPreview struct {
	Node string `json:"node"`
	// Waits says why the budget has no room now.
	Waits   string           `json:"waits,omitempty"`
	Pods    []drain.Prospect `json:"pods"`
	Blocked bool             `json:"blocked"`
}

func (c cluster) previewDrain(cmd *cobra.Command, format *outputFormat, node *corev1.Node) error {
	ctx := cmd.Context()
	u, err := c.ReadUpdate(ctx)
	if err != nil {
		return err
	}
	if _, err := c.maintenance(ctx, node.Name); err != nil {
		return err
	}
	view, err := budget.Read(ctx, c)
	if err != nil {
		return err
	}
	clientset, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	options := drain.OptionsOf(u.Spec.Drain, view.Budget(nil).Drain(node.Name))
	options.MoveUpdater = len(view.Nodes) > 1
	p := drainPreview{Node: node.Name, Waits: view.Wait(newMaintenance(node), nil).Why}
	if p.Pods, err = drain.New(clientset, c).Preview(ctx, node.Name, options); err != nil {
		return err
	}
	blocks := slices.ContainsFunc(p.Pods, func(pod drain.Prospect) bool { return pod.Action == drain.Block })
	p.Blocked = blocks && !options.Force
	err = format.print(cmd, p, func(w io.Writer) {
		p.write(w)
		if blocks && options.Force {
			fmt.Fprintf(w, "After %s, the pods that block would be deleted.\n", options.Timeout)
		}
	})
	if err == nil && p.Blocked {
		return errors.New("the drain would be blocked")
	}
	return err
}

func (p drainPreview) write(w io.Writer) {
	rows := [][]string{{"POD", "ACTION", "WHY"}}
	for _, pod := range p.Pods {
		why := pod.Why
		if pod.Action == drain.Isolate {
			why = "its replacement starts first"
		}
		if len(pod.LocalData) > 0 && pod.Action != drain.Block {
			why += "; it loses the emptyDir " + strings.Join(pod.LocalData, ", ")
		}
		rows = append(rows, []string{pod.Namespace + "/" + pod.Name, string(pod.Action), strings.TrimSuffix(why+"; "+pod.Remedy, "; ")})
	}
	if len(p.Pods) > 0 {
		writeColumns(w, rows)
		fmt.Fprintln(w)
	}
	var warned []string
	for _, pod := range p.Pods {
		if pod.Warning != "" && !slices.Contains(warned, pod.Warning) {
			warned = append(warned, pod.Warning)
			fmt.Fprintf(w, "%s.\n", safetext.OneLine(pod.Warning))
		}
	}
	if p.Waits != "" {
		fmt.Fprintf(w, "The drain would wait, because %s.\n", safetext.OneLine(p.Waits))
	}
	fmt.Fprintln(w, "Nothing was changed.")
}
