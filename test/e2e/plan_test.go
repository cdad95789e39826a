//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// expected is the one problem that a check must find.
type expected struct{ reason, node, names string }

var handEdits = map[v1.CheckName]expected{
	v1.CheckStaticPods:      {v1.ReasonStaticPodEdited, "n1", handFlagName},
	v1.CheckKubeletSettings: {v1.ReasonKubeletEdited, "n2", handSettingName},
	v1.CheckRemovedSettings: {v1.ReasonFlagRemoved, nodeName(flaggedNode), refusedFlag},
}

// plan runs "stm update plan", which exits with 1 exactly when the update would be blocked.
func (c *cluster) plan(ctx context.Context, t *testing.T, blocked bool, flags ...string) string {
	t.Helper()
	out, err := c.Run(ctx, append([]string{"stm", "update", "plan", newPlatform}, flags...)...)
	if !blocked {
		must(t, err)
	} else if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Fatalf("the plan ended with the error %v, want exit code 1:\n%s", err, out)
	}
	return out
}

func (c *cluster) planFinds(ctx context.Context, t *testing.T, want map[v1.CheckName]expected) {
	t.Helper()
	var plan struct {
		Blocked bool
		Checks  []v1.Check
	}
	must(t, json.Unmarshal([]byte(c.plan(ctx, t, len(want) > 0, "-o", "json")), &plan))
	if plan.Blocked != (len(want) > 0) {
		t.Errorf("the plan has blocked: %t", plan.Blocked)
	}
	must(t, findsOnly(plan.Checks, want))
}

func (c *cluster) planReportsEdits(ctx context.Context, t *testing.T) {
	var text string
	timed(t, "stm update plan", func() { text = c.plan(ctx, t, true) })
	t.Log(text)
	for check, want := range handEdits {
		if !strings.Contains(text, string(check)) || !strings.Contains(text, want.names) {
			t.Errorf("the plan does not name both %s and %s", check, want.names)
		}
	}
	c.planFinds(ctx, t, handEdits)
}

func (c *cluster) planSolvesBudgets(ctx context.Context, t *testing.T) {
	text := c.plan(ctx, t, false)
	for _, app := range applications {
		if !regexp.MustCompile(`PodDisruptionBudget ` + appNamespace + "/" + app.name + `\b.*isolation solves`).MatchString(text) {
			t.Errorf("the plan does not say that isolation solves the budget of %s:\n%s", app.name, text)
		}
	}
}

// findsOnly is also the proof against false alarms: on this real cluster, every other check must run and find nothing.
func findsOnly(checks []v1.Check, want map[v1.CheckName]expected) (err error) {
	found := 0
	for _, check := range checks {
		switch w, wanted := want[check.Name]; {
		case wanted && w.isAllOf(check):
			found++
		case wanted || check.Result != v1.CheckPassed && check.Result != v1.CheckSkipped:
			err = errors.Join(err, fmt.Errorf("check %s is %s: %+v", check.Name, check.Result, check.Problems))
		}
	}
	if len(checks) == 0 || found != len(want) {
		err = errors.Join(err, fmt.Errorf("%d checks found %d of %+v", len(checks), found, want))
	}
	return err
}

func (e expected) isAllOf(check v1.Check) bool {
	if check.Result != v1.CheckFailed || len(check.Problems) != 1 {
		return false
	}
	p := check.Problems[0]
	return p.Reason == e.reason && p.Object == "Node "+e.node && strings.Contains(p.Message, e.names) && p.Remedy != ""
}

func (c *cluster) isBlockedByEdits(ctx context.Context) error {
	var update v1.ShturvalUpdate
	if err := c.get(ctx, v1.Namespace, v1.Name, &update); err != nil {
		return err
	}
	s, ready := update.Status, meta.FindStatusCondition(update.Status.Conditions, v1.ConditionReady)
	if s.Phase != v1.PhaseBlocked || ready == nil || ready.Reason != v1.ReasonStaticPodEdited || s.Preflight == nil {
		return fmt.Errorf("the update is %s with %v, want it Blocked by %s", s.Phase, ready, v1.ReasonStaticPodEdited)
	}
	if s.Floor != oldPlatform {
		return fmt.Errorf("the floor is %q, want %s", s.Floor, oldPlatform)
	}
	return findsOnly(s.Preflight.Checks, handEdits)
}
