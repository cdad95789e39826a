package report

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const check = v1.CheckKubeletSettings

func fails(object string) Finding {
	return Finding{Check: check, Problem: v1.Problem{Reason: "Broken", Object: object, Message: "it is broken", Remedy: "fix it"}}
}

func unseen(object string) Finding {
	return Finding{Check: check, Problem: v1.Problem{Reason: v1.ReasonCheckUnknown, Object: object, Message: "no answer"}}
}

func on(kind func(string) Finding, nodes ...string) Finding {
	f := kind(NodesObject(nodes))
	f.Nodes = nodes
	return f
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("n%03d", i))
	}
	return names
}

// run is one of the checks, by an updater that has just restarted.
func run(t *testing.T, m Memory, found Findings, scope Scope) (Memory, v1.CheckResult) {
	t.Helper()
	judged, _ := m.Recall(found).Judge(check)
	stored, err := json.Marshal(m.After(found, scope))
	var next Memory
	if err == nil {
		err = json.Unmarshal(stored, &next)
	}
	if err != nil {
		t.Fatal(err)
	}
	return next, judged.Result
}

func TestAFailureStandsUntilItIsSeenToPass(t *testing.T) {
	patched := on(unseen, "a")
	patched.Undecided = true
	var many Findings
	for _, name := range numbered(20) {
		many = append(many, fails("Node "+name))
	}
	for name, tt := range map[string]struct {
		runs []Findings
		want string
	}{
		"its node stops answering":        {[]Findings{{on(fails, "a")}, {on(unseen, "a")}, {on(unseen, "a", "b")}, nil}, "Failed Failed Failed Passed"},
		"after it has passed":             {[]Findings{{on(fails, "a")}, nil, {on(unseen, "a")}}, "Failed Passed Unknown"},
		"it has never failed":             {[]Findings{{on(unseen, "a")}}, "Unknown"},
		"another node stops answering":    {[]Findings{{on(fails, "a")}, {on(unseen, "b")}}, "Failed Unknown"},
		"one of two is fixed":             {[]Findings{{on(fails, "a", "b")}, {on(unseen, "b")}, {on(unseen, "a")}}, "Failed Failed Unknown"},
		"another fails meanwhile":         {[]Findings{{on(fails, "a")}, {on(fails, "b"), on(unseen, "a")}, {on(unseen, "a")}}, "Failed Failed Failed"},
		"a patch is given, as advised":    {[]Findings{{on(fails, "a")}, {patched}}, "Failed Unknown"},
		"what it is compared with goes":   {[]Findings{{on(fails, "a")}, {unseen("ConfigMap kube-system/kubelet-config")}}, "Failed Failed"},
		"a gap that was there all along":  {[]Findings{{on(fails, "a"), unseen("The new machines")}, {unseen("The new machines")}}, "Failed Unknown"},
		"a Helm release cannot be read":   {[]Findings{{fails("Helm release a/b")}, {unseen("Helm release a/b")}, {unseen("The charts")}}, "Failed Failed Failed"},
		"another release cannot be read":  {[]Findings{{fails("Helm release a/b")}, {unseen("Helm release c/d")}}, "Failed Unknown"},
		"a node hides no shared setting":  {[]Findings{{fails("ConfigMap a/b")}, {on(unseen, "a")}}, "Failed Unknown"},
		"more nodes than are named":       {[]Findings{{on(fails, numbered(500)...)}, {on(unseen, "n499")}, nil}, "Failed Failed Passed"},
		"more problems than are recorded": {[]Findings{many, {unseen("Node n019")}, {unseen("Node n019")}, nil}, "Failed Failed Failed Passed"},
	} {
		var (
			m       Memory
			results []string
		)
		for _, found := range tt.runs {
			var result v1.CheckResult
			m, result = run(t, m, found, Scope{Checks: []v1.CheckName{check}})
			results = append(results, string(result))
			if stored, _ := json.Marshal(m); len(stored) > 2048 {
				t.Errorf("%s: the memory takes %d bytes", name, len(stored))
			}
		}
		if got := strings.Join(results, " "); got != tt.want {
			t.Errorf("%s: the check is %s, want %s", name, got, tt.want)
		}
	}
}

func TestARunClearsOnlyWhatItHasLookedAt(t *testing.T) {
	checks := []v1.CheckName{check}
	for name, tt := range map[string]struct {
		scope Scope
		want  v1.CheckResult
	}{
		"other checks": {Scope{Checks: []v1.CheckName{v1.CheckDrains}}, v1.CheckFailed},
		"another node": {Scope{Checks: checks, Node: "b"}, v1.CheckFailed},
		"that node":    {Scope{Checks: checks, Node: "a"}, v1.CheckUnknown},
	} {
		m, _ := run(t, nil, Findings{on(fails, "a")}, Scope{Checks: checks})
		m, _ = run(t, m, nil, tt.scope)
		if _, got := run(t, m, Findings{on(unseen, "a")}, Scope{Checks: checks}); got != tt.want {
			t.Errorf("after a run of %s, the check is %s, want %s", name, got, tt.want)
		}
	}
}

func TestOtherWordsForOneFailureChangeNoRecord(t *testing.T) {
	scope, later := Scope{Checks: []v1.CheckName{check}}, on(fails, "a")
	later.Message = "it has been broken for 2 minutes"
	first := Memory{}.After(Findings{on(fails, "a")}, scope)
	if second := first.After(Findings{later}, scope); !reflect.DeepEqual(first, second) {
		t.Errorf("the memory was %+v, and is %+v", first, second)
	}
}
