package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/stm/install"
)

func writeInstallPlan(w io.Writer, p *install.Plan) {
	fmt.Fprintf(w, "\nPlan for the cluster at %s, on release %s from %s\n", p.Cluster, p.Version, p.Mirror)
	if p.Containerd != nil {
		writeNodeSettings(w, p)
	} else {
		fmt.Fprintf(w, "\nThe nodes and kubeadm stay as they are. A pod on each node checks that it pulls from the mirror.\n")
	}
	if len(p.Kubeadm) > 0 {
		fmt.Fprintln(w, "\nThen in ConfigMap kube-system/kubeadm-config, for the next update to use:")
	}
	for _, edit := range p.Kubeadm {
		fmt.Fprintf(w, "  %s: %s -> %s\n", edit.Field, safetext.OneLine(cmp.Or(edit.From, "not set")), safetext.OneLine(edit.To))
	}
	fmt.Fprintln(w, "\nThe updater:")
	if len(p.Changes) == 0 {
		fmt.Fprintln(w, "  Stays as it is")
	}
	for _, change := range p.Changes {
		fmt.Fprintf(w, "  %s\n", safetext.OneLine(change))
	}
	if p.Containerd != nil {
		fmt.Fprintf(w, "\n%s\n%s\n", install.FirstNode, "Should a node lack one of these, stm install stops there and prints the commands to run on it.")
	}
	if len(p.Notes) > 0 {
		fmt.Fprintln(w)
	}
	for _, note := range p.Notes {
		fmt.Fprintf(w, "Note: %s.\n", safetext.OneLine(note))
	}
	fmt.Fprintln(w)
}

func writeNodeSettings(w io.Writer, p *install.Plan) {
	const named = 8
	var names []string
	for _, n := range p.Nodes {
		if !n.Silent {
			names = append(names, n.Name)
		}
	}
	count, s := countOf(len(names), "node"), p.Containerd
	if len(names) > named {
		names = append(names[:named], "...")
	}
	fmt.Fprintf(w, "\nOn %s (%s), a privileged pod gives containerd what it lacks of:\n", count, strings.Join(names, ", "))
	rows := [][]string{{"  Mirror", p.Mirror}}
	if s.PlainHTTP {
		rows[0][1] += ", over plain HTTP"
	} else if s.CA {
		rows[0][1] += ", with its CA"
	}
	if s.Username != "" {
		rows = append(rows, []string{"  Login", s.Username + ", in files that only root can read"})
	} else if s.DropLogin {
		rows = append(rows, []string{"  Login", "none, and one that it has for the mirror is removed"})
	}
	if len(s.Redirected) > 0 {
		rows = append(rows, []string{"  Redirects", strings.Join(s.Redirected, ", ")})
	}
	if s.SandboxImage != "" {
		rows = append(rows, []string{"  Sandbox image", s.SandboxImage})
	}
	writeColumns(w, rows)
	fmt.Fprintln(w, "Your other settings stay, and the former files are kept in /etc/containerd/stm-backup. Where config.toml changes,")
	fmt.Fprintln(w, "containerd restarts: one node first, and control planes one at a time. Containers keep running.")
}

func writeInstalled(w io.Writer, p *install.Plan, ch *v1.ShturvalUpdateChannel) {
	pulling := 0
	for _, n := range p.Nodes {
		if n.Pulls {
			pulling++
		}
	}
	fmt.Fprintf(w, "\nThe updater is ready, and the mirror serves %s.\n\n", countOf(pulling, "node"))
	writeOffers(w, ch)
	if len(ch.Status.Available) == 0 {
		fmt.Fprintln(w, "\nOnce the next release is in the mirror: stm update start VERSION --wait")
	}
}
