package hostcheck

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

const (
	kubeletsAtOnce = 64
	kubeletTimeout = 5 * time.Second
	// overallTimeout counts from the latest kubelet that has answered in time, or the last of a large cluster would never be checked.
	overallTimeout = 20 * time.Second
	// longest leaves the other checks their time.
	longest = 2 * time.Minute
)

// kubelet is what a node's kubelet has told.
type kubelet struct {
	node     kubeadm.Node
	settings answer[kubeletconfig.KubeletConfiguration]
	stats    answer[stats.NodeStats]
	cgroups  answer[int]
	// flags is nil if the kubelet does not tell, as with enableProfilingHandler turned off.
	flags flags
}

// hasOwnConfig is true for a kubelet that is known not to read the file that kubeadm writes, as with kubespray.
func (k kubelet) hasOwnConfig() bool {
	files := k.flags["config"]
	return k.flags != nil && (files == nil || path.Clean(files[len(files)-1]) != "/var/lib/kubelet/config.yaml")
}

// answer has a value, or says why not in words that are the same for every node.
type answer[T any] struct {
	value  *T
	whyNot string
}

func askKubelets(ctx context.Context, client kubernetes.Interface, nodes []kubeadm.Node, withCgroups bool) []kubelet {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.Now().Add(longest)
	silence := time.AfterFunc(overallTimeout, func() { cancel(context.DeadlineExceeded) })
	defer silence.Stop()
	return parallel.Map(kubeletsAtOnce, nodes, func(node kubeadm.Node) kubelet {
		ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
		defer cancel()
		k := askKubelet(ctx, client, node, withCgroups)
		if node.Ready && ctx.Err() == nil {
			silence.Reset(min(overallTimeout, time.Until(deadline)))
		}
		return k
	})
}

func askKubelet(ctx context.Context, client kubernetes.Interface, node kubeadm.Node, withCgroups bool) kubelet {
	k := kubelet{node: node}
	k.settings = ask(ctx, client, node, "/configz", parseSettings)
	k.stats = ask(ctx, client, node, "/stats/summary", parseStats)
	if withCgroups {
		k.cgroups = ask(ctx, client, node, "/metrics", parseCgroupVersion)
	}
	if told := ask(ctx, client, node, "/debug/pprof/cmdline", parseCommandLine).value; told != nil {
		k.flags = *told
	}
	return k
}

func ask[T any](ctx context.Context, client kubernetes.Interface, node kubeadm.Node, page string, parse func([]byte) *T) answer[T] {
	if !node.Ready {
		return answer[T]{whyNot: "the kubelet was not asked, as the node is not Ready"}
	}
	// The client's own rate limit would let only a few nodes be asked in time. kubeletsAtOnce bounds the load.
	body, err := client.CoreV1().RESTClient().Get().Resource("nodes").Name(node.Name).SubResource("proxy").Suffix(page).
		Throttle(nil).MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return answer[T]{whyNot: explain(cmp.Or(context.Cause(ctx), err), page)}
	}
	return answer[T]{value: parse(body), whyNot: "the kubelet's " + page + " does not tell"}
}

// explain leaves out the error's text, which differs from node to node.
func explain(err error, page string) string {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsForbidden(err):
		return "reading the kubelet's " + page + " is forbidden; it takes the RBAC permission to get nodes/proxy"
	case apierrors.IsMethodNotSupported(err):
		return "the kubelet does not serve " + page + ", as with enableDebuggingHandlers turned off"
	case errors.Is(err, context.DeadlineExceeded), apierrors.IsTimeout(err):
		return "the API server got no answer from the kubelet's " + page + " in time"
	case apierrors.IsServiceUnavailable(err): // That is how the API server's proxy reports a connection that failed.
		return "the API server got no answer from the kubelet's " + page
	case answered:
		code := int(status.ErrStatus.Code)
		return fmt.Sprintf("the kubelet's %s answered with the error %d %s", page, code, http.StatusText(code))
	}
	return "the API server gave no answer about the kubelet's " + page
}

func parseSettings(body []byte) *kubeletconfig.KubeletConfiguration {
	var configz struct {
		Settings *kubeletconfig.KubeletConfiguration `json:"kubeletconfig"`
	}
	if json.Unmarshal(body, &configz) != nil {
		return nil
	}
	return configz.Settings
}

func parseCommandLine(body []byte) *flags {
	args := strings.Split(string(body), "\x00")
	if path.Base(args[0]) != "kubelet" {
		return nil
	}
	return new(parseFlags(args[1:]))
}

// parseStats leaves out the pods, which are most of a summary.
func parseStats(body []byte) *stats.NodeStats {
	var summary struct {
		Node *stats.NodeStats `json:"node"`
	}
	if json.Unmarshal(body, &summary) != nil {
		return nil
	}
	return summary.Node
}
