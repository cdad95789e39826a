package update

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

func initials(nodes []kubeadm.Node) (names string) {
	for _, n := range nodes {
		names += n.Name
	}
	return names
}

func TestNextPrepareStep(t *testing.T) {
	const timeout = 30 * time.Minute
	type pods = []nodepod.State
	var (
		absent  = nodepod.State{}
		staged  = nodepod.State{Phase: nodepod.Succeeded}
		pulling = nodepod.State{Phase: nodepod.Running, Created: noon, Message: "ErrImagePull"}
		stuck   = nodepod.State{Phase: nodepod.Running, Created: noon.Add(-timeout), Message: "ErrImagePull"}
		broken  = nodepod.State{Phase: nodepod.Failed, Created: noon.Add(-time.Hour), Ended: noon, Message: "disk full"}
		lost    = nodepod.State{Phase: nodepod.Lost, Created: noon, Message: "evicted"}
		rested  = broken
	)
	rested.Ended = noon.Add(-prepareRetry)
	for _, tt := range []struct {
		name          string
		pods          pods
		start, remove string
		failure       string
		words         string
	}{
		{"ten at a time", make(pods, 12), "abcdefghij", "", "", "0 of 12"},
		{"a finished pod makes room", slices.Concat(pods{staged, absent, absent}, slices.Repeat(pods{pulling}, 9)), "b", "", "", "1 of 12"},
		{"more pods than room", append(slices.Repeat(pods{pulling}, 11), absent), "", "", "", "ErrImagePull"},
		{"a timeout", pods{stuck, staged}, "", "", v1.ReasonNodeTimedOut, "Node a is not prepared after 30m0s: ErrImagePull"},
		{"a failure stays in view", pods{broken, absent}, "b", "", v1.ReasonHostTaskFailed, "Node a cannot be prepared: disk full"},
		{"and is then tried again", pods{staged, rested}, "", "b", v1.ReasonHostTaskFailed, "disk full"},
		{"a pod that never ran is not replaced at once", pods{lost}, "", "", v1.ReasonHostTaskFailed, "evicted"},
		{"done", pods{staged, staged}, "", "", "", "2 of 2"},
	} {
		nodes := workers(slices.Repeat([]string{"1.33.4"}, len(tt.pods))...).Nodes
		step := nextPrepareStep(nodes, func(n kubeadm.Node) nodepod.State { return tt.pods[n.Name[0]-'a'] }, timeout, noon)
		if initials(step.start) != tt.start || initials(step.remove) != tt.remove || step.done != (tt.name == "done") {
			t.Errorf("%s: starts %q, removes %q, done is %t", tt.name, initials(step.start), initials(step.remove), step.done)
		}
		if step.reason != tt.failure || (step.state == v1.StageFailed) != (tt.failure != "") || !strings.Contains(step.message, tt.words) {
			t.Errorf("%s: got %+v, want the failure %q and %q", tt.name, step.progress, tt.failure, tt.words)
		}
	}
}

func TestNodesThatJoinInOneSecondAreEachPrepared(t *testing.T) {
	rollout, rec := workers("1.33.4", "1.33.4", "1.33.4", "1.33.4"), &record.Record{}
	for i, created := range []time.Time{noon, noon.Add(-time.Second), noon, noon.Add(time.Second)} {
		rollout.Nodes[i].UID, rollout.Nodes[i].Created = types.UID(rollout.Nodes[i].Name), created
	}
	for i, want := range []string{"cd", "cd", "d", ""} {
		rec.NotePrepared(rollout.Nodes[i].UID, rollout.Nodes[i].Created)
		if got := initials(unprepared(rec, rollout, nil)); got != want {
			t.Errorf("after node %s, %q are unprepared, want %q", rollout.Nodes[i].Name, got, want)
		}
	}
}
