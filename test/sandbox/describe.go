package sandbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/shturval-updater/shturval-updater/test/sandbox/process"
)

// describe shows what a start that has failed has left: the pods, the events and the logs.
func (s *Sandbox) describe(ctx context.Context) string {
	if s.Nodes == nil {
		return "The cluster has no nodes yet."
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	var text strings.Builder
	for _, line := range []string{
		"get nodes,pods,persistentvolumeclaims --all-namespaces --output wide",
		"get events --all-namespaces --sort-by .metadata.creationTimestamp",
	} {
		out, err := s.Run(ctx, "kubectl", strings.Fields(line)...)
		if err != nil {
			out = err.Error()
		}
		fmt.Fprintf(&text, "kubectl %s\n%s\n", line, out)
	}
	for _, binary := range []string{"kube-scheduler", "kube-controller-manager"} {
		text.WriteString(process.Tail(s.path(controlPlaneDir+"/"+binary+".log"), 10))
	}
	return text.String() + s.UpdaterLogs(20)
}
