//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const (
	sampleInterval = 500 * time.Millisecond
	// updateTimeout is for one minor of Kubernetes.
	updateTimeout = 30 * time.Minute
	// stuckTimeout is how long the update may stay Failed or Blocked. It may be so for a moment, as the API server restarts.
	stuckTimeout = 90 * time.Second
)

// sample is one snapshot of the cluster.
type sample struct {
	update    v1.ShturvalUpdate
	nodes     corev1.NodeList
	apiServer string
	leftOut   string
}

// observe asks for the API server's version last. It only rises, so no kubelet can seem to be ahead that is not.
func (c *cluster) observe(ctx context.Context) (s sample, err error) {
	if err := c.get(ctx, v1.Namespace, v1.Name, &s.update); err != nil {
		return s, err
	}
	if err := c.api.List(ctx, &s.nodes); err != nil {
		return s, err
	}
	info, err := c.discovery.ServerVersion()
	if err != nil {
		return s, err
	}
	s.apiServer, s.leftOut = info.GitVersion, c.leftOut
	return s, nil
}

func (s sample) cordoned() (names []string) {
	for _, node := range s.nodes.Items {
		if node.Spec.Unschedulable && node.Name != s.leftOut {
			names = append(names, node.Name)
		}
	}
	return names
}

// brokenRule returns the first rule of a safe update that the sample breaks.
func (s sample) brokenRule() error {
	if cordoned := s.cordoned(); len(cordoned) > 1 {
		return fmt.Errorf("%v are cordoned at once", cordoned)
	}
	for _, node := range s.nodes.Items {
		if kubelet := node.Status.NodeInfo.KubeletVersion; version.MustParse(kubelet).GreaterThan(version.MustParse(s.apiServer)) {
			return fmt.Errorf("the kubelet of %s is on %s, ahead of the API server on %s", node.Name, kubelet, s.apiServer)
		}
	}
	return nil
}

// highest is the version that each kubelet has reached.
type highest map[string]*version.Version

func (h highest) hold(nodes []corev1.Node) error {
	for _, node := range nodes {
		now := version.MustParse(node.Status.NodeInfo.KubeletVersion)
		if before := h[node.Name]; before != nil && now.LessThan(before) {
			return fmt.Errorf("the kubelet of %s has gone down from %s to %s", node.Name, before, now)
		}
		h[node.Name] = now
	}
	return nil
}

func (s sample) String() string {
	text := fmt.Sprintf("%s, API %s, kubelets", s.update.Status.Phase, s.apiServer)
	for _, node := range s.nodes.Items {
		text += " " + node.Status.NodeInfo.KubeletVersion
	}
	text += fmt.Sprintf(", cordoned %v", s.cordoned())
	if ready := meta.FindStatusCondition(s.update.Status.Conditions, v1.ConditionReady); ready != nil {
		text += fmt.Sprintf(", %s: %s", ready.Reason, ready.Message)
	}
	return text
}

// follow samples the cluster until the update is complete, and logs each change.
func (c *cluster) follow(ctx context.Context, t *testing.T, target string) {
	start, lastMoving, lastLine := time.Now(), time.Now(), ""
	note := func(line string) {
		if line != lastLine {
			t.Logf("%6s %s", time.Since(start).Round(time.Second), line)
		}
		lastLine = line
	}
	cordoned, kubelets := map[string]bool{}, highest{}
	for ; ctx.Err() == nil && time.Since(start) < time.Duration(len(c.walk)-1)*updateTimeout; time.Sleep(sampleInterval) {
		s, err := c.observe(ctx)
		if err != nil {
			note("the API server does not answer")
			lastMoving = time.Now()
			continue
		}
		note(s.String())
		must(t, errors.Join(s.brokenRule(), kubelets.hold(s.nodes.Items)))
		for _, name := range s.cordoned() {
			cordoned[name] = true
		}
		switch status := s.update.Status; {
		case status.Phase == v1.PhaseIdle && status.CurrentVersion == target:
			checkStages(t, status.Stages)
			if c.leftOut != "" {
				cordoned[c.leftOut] = true
			}
			if len(cordoned) != c.Nodes {
				t.Errorf("only %v were seen cordoned, want every node in its turn", cordoned)
			}
			return
		case status.Phase != v1.PhaseFailed && status.Phase != v1.PhaseBlocked:
			lastMoving = time.Now()
		case time.Since(lastMoving) > stuckTimeout:
			t.Fatalf("the update has been stuck for %s: %s", stuckTimeout, s)
		}
	}
	t.Fatalf("the update is not complete after %s: %s", time.Since(start).Round(time.Second), lastLine)
}

// fault waits for its moment in an update, strikes or fixes, and returns an error if the moment was missed or the answer was wrong.
type fault func(context.Context, *testing.T) error

// followUnder is follow with faults beside it, each of which must have had its turn by the end.
func (c *cluster) followUnder(ctx context.Context, t *testing.T, target string, faults ...fault) {
	striking, stop := context.WithCancel(ctx)
	group, running := errgroup.WithContext(striking)
	defer func() {
		if stop(); group.Wait() != nil {
			t.Error(group.Wait())
		}
	}()
	for _, strike := range faults {
		group.Go(func() error { return strike(running, t) })
	}
	c.follow(running, t, target)
}

func checkStages(t *testing.T, stages []v1.Stage) {
	var completed []v1.StageName
	for _, stage := range stages {
		if stage.State == v1.StageCompleted && stage.StartTime != nil && stage.CompletionTime != nil {
			completed = append(completed, stage.Name)
			t.Logf("stage %s: %s", stage.Name, stage.CompletionTime.Sub(stage.StartTime.Time))
		}
	}
	want := []v1.StageName{v1.StageUpdater, v1.StageRemoveServices, v1.StageNodeConfig, v1.StageKubernetes, v1.StageServices}
	if !slices.Equal(completed, want) {
		t.Errorf("the stages are %+v, want %v, each Completed and with its times", stages, want)
	}
}
