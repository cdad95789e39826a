package support

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
)

const (
	maxLoggedPods = 30
	maxLogLines   = 5000
	maxLogSize    = 1 << 20
	// maxLogRead bounds the download. The API server can only cut a log's end, which is the part that matters.
	maxLogRead   = 16 << 20
	parallelLogs = 8
)

func (c collector) updaterPods(ctx context.Context) {
	pods := addList(ctx, c, "updater/pods.yaml", &corev1.PodList{}, keepPod, ours)
	// Nothing is known of what another binary may log.
	pods = slices.DeleteFunc(pods, func(p pod) bool { return p.Labels["app.kubernetes.io/name"] != v1.Name })
	slices.SortStableFunc(pods, func(a, b pod) int {
		return cmp.Or(urgency(b)-urgency(a), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
	if len(pods) > maxLoggedPods {
		c.gap("logs", fmt.Errorf("only those of %d of the %d pods were read", maxLoggedPods, len(pods)))
		pods = pods[:maxLoggedPods]
	}
	parallel.Do(parallelLogs, pods, func(p pod) { c.logsOf(ctx, p) })
}

func urgency(p pod) int {
	switch {
	case p.Labels[nodepod.ActionLabel] == "":
		return 2
	case p.Phase != corev1.PodSucceeded:
		return 1
	}
	return 0
}

// logsOf passes over the containers that a mesh or the like has added.
func (c collector) logsOf(ctx context.Context, p pod) {
	for _, one := range p.Containers {
		if one.Name != "host" && one.Name != "updater" {
			continue
		}
		c.log(ctx, "logs/"+p.Name+".log", p.Name, corev1.PodLogOptions{Container: one.Name})
		if one.Restarts > 0 {
			c.log(ctx, "logs/"+p.Name+".previous.log", p.Name, corev1.PodLogOptions{Container: one.Name, Previous: true})
		}
	}
}

func (c collector) log(ctx context.Context, name, pod string, options corev1.PodLogOptions) {
	options.TailLines = new(int64(maxLogLines))
	stream, err := c.typed.CoreV1().Pods(v1.Namespace).GetLogs(pod, &options).Stream(ctx)
	if err != nil {
		c.gap(name, err)
		return
	}
	defer func() { _ = stream.Close() }()
	text, err := io.ReadAll(io.LimitReader(stream, maxLogRead))
	if err == nil && len(text) == maxLogRead {
		err = fmt.Errorf("its last %d lines are over %d MiB, so its end is missing", maxLogLines, maxLogRead>>20)
	}
	// Half a line could hold half a secret, which no mask would know.
	if err != nil {
		c.gap(name, err)
		text = text[:bytes.LastIndexByte(text, '\n')+1]
	}
	if len(text) > maxLogSize {
		c.gap(name, fmt.Errorf("only its last %d MiB was kept", maxLogSize>>20))
		_, text, _ = bytes.Cut(text[len(text)-maxLogSize:], []byte("\n"))
	}
	c.addText(name, string(text))
}
