package uninstall

import (
	"fmt"
	"io"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// Write shows what is going to happen.
func (p *Plan) Write(w io.Writer) {
	fmt.Fprintln(w, "The updater is stopped and removed, with its RBAC permissions and its admission policies.")
	for _, line := range []struct {
		action string
		names  []string
	}{
		{"Wait for the hosts", p.BusyHosts},
		{"Uncordon", p.Cordoned},
		{"Remove taints from", p.Tainted},
		{"Put back or evict", p.Isolated},
		{"End the operations of", p.Operations},
		{"Lift the hooks of", p.Hooked},
		{"End the cycle of", p.Borrowed},
		{"Mark as failed", p.Pending},
		{"Uninstall", p.Releases},
	} {
		if len(line.names) > 0 {
			fmt.Fprintf(w, "  %-22s %s\n", line.action, report.Names(line.names))
		}
	}
	if p.Purge {
		fmt.Fprintf(w, "The CRDs are deleted, and namespace %s with all that is in it, the version record too.\n", v1.Namespace)
	} else {
		fmt.Fprintln(w, "The CRDs, their objects and the version record stay.")
	}
	fmt.Fprintln(w, "The services and the nodes' mirror settings stay, so keep the mirror running.")
	p.WriteWarnings(w)
}

// WriteWarnings shows what is left half done.
func (p *Plan) WriteWarnings(w io.Writer) {
	for _, warning := range p.Warnings {
		fmt.Fprintln(w, "Warning:", warning)
	}
}
