package preflight

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// The checks, in the order in which their problems are best fixed.
var (
	binding = []v1.CheckName{
		v1.CheckArtifacts, v1.CheckUpdaterVersion, v1.CheckVersionSkew, v1.CheckPlatforms, v1.CheckControlPlaneReady, v1.CheckNodePods, v1.CheckMachines,
	}
	health = []v1.CheckName{
		v1.CheckNodesReady, v1.CheckNodesPull, v1.CheckImageRepository, v1.CheckEtcdSnapshot, v1.CheckDrains, v1.CheckRemovedAPIs,
		v1.CheckServiceNames, v1.CheckHelmReleases, v1.CheckChartValues, v1.CheckChartImages, v1.CheckChartObjects, v1.CheckChartKubernetes,
		v1.CheckStaticPods, v1.CheckKubeletSettings, v1.CheckRemovedSettings, v1.CheckEtcdVersion, v1.CheckKubeadmAddons,
		v1.CheckDiskSpace, v1.CheckCgroups, v1.CheckRuntime,
	}
	all = slices.Concat(binding, []v1.CheckName{v1.CheckWithdrawal}, health)
	// Waivable lists the health checks, the one that is made only on the nodes, and the one that is listed only where it has not passed.
	Waivable = append(slices.Clone(health), v1.CheckBinaryTrial, v1.CheckWithdrawal)

	// ofNodes matter only where the route changes Kubernetes.
	ofNodes = []v1.CheckName{
		v1.CheckVersionSkew, v1.CheckControlPlaneReady, v1.CheckNodePods, v1.CheckMachines, v1.CheckNodesReady, v1.CheckImageRepository, v1.CheckEtcdSnapshot,
		v1.CheckDrains, v1.CheckStaticPods, v1.CheckKubeletSettings, v1.CheckRemovedSettings, v1.CheckEtcdVersion, v1.CheckKubeadmAddons,
		v1.CheckDiskSpace, v1.CheckCgroups, v1.CheckRuntime,
	}
	// ofReleases need more of a release than the map tells.
	ofReleases = []v1.CheckName{
		v1.CheckUpdaterVersion, v1.CheckPlatforms, v1.CheckNodePods, v1.CheckImageRepository, v1.CheckEtcdVersion, v1.CheckRemovedAPIs,
		v1.CheckServiceNames, v1.CheckHelmReleases, v1.CheckChartValues, v1.CheckChartImages, v1.CheckChartObjects, v1.CheckChartKubernetes,
	}
)

const maxListed = 10 // the bound in the CRD

// judge sorts the findings into checks.
func (p *Plan) judge(found report.Findings, skipped []v1.CheckName, spec v1.ShturvalUpdateSpec) {
	for _, name := range all {
		check, unread := found.Judge(name)
		if name == v1.CheckWithdrawal && check.Result != v1.CheckFailed && !unread {
			continue
		}
		check.Waivable = slices.Contains(Waivable, name)
		switch {
		case check.Result != v1.CheckPassed && check.Waivable && spec.Waives(name, p.Target.Version):
			check.Result = v1.CheckWaived
		case check.Result == v1.CheckFailed:
			p.Blocked = true
		case unread:
			p.unread = append(p.unread, name)
		case check.Result == v1.CheckPassed && slices.Contains(skipped, name):
			check.Result = v1.CheckSkipped
		}
		p.Checks = append(p.Checks, check)
	}
}

// conclude is judge, for findings that may hide what has failed before.
func (p *Plan) conclude(in Input, found report.Findings, skipped []v1.CheckName, node string) {
	covered := slices.DeleteFunc(slices.Clone(all), func(name v1.CheckName) bool { return slices.Contains(skipped, name) || name == v1.CheckWithdrawal })
	p.Failures = in.Failures.After(found, report.Scope{Checks: covered, Node: node})
	p.judge(in.Failures.Recall(found), skipped, in.Update.Spec)
}

// blocking returns the checks that keep the updater from starting.
func (p *Plan) blocking() []v1.Check {
	blocking := slices.DeleteFunc(slices.Clone(p.Checks), func(c v1.Check) bool { return c.Result != v1.CheckFailed })
	if len(blocking) == 0 {
		blocking = slices.DeleteFunc(slices.Clone(p.Checks), func(c v1.Check) bool { return !slices.Contains(p.unread, c.Name) })
	}
	return blocking
}

// Blocker returns a *report.Problem if the updater must not start. It also waits for
// what the API server or the mirror has failed to tell, as it has the RBAC permissions to read that.
func (p *Plan) Blocker() error {
	blocking := p.blocking()
	if len(blocking) == 0 {
		return nil
	}
	first := blocking[0].Problems[0]
	message := describeProblem(first)
	if blocking[0].Name == v1.CheckArtifacts && len(blocking) == 1 {
		return &report.Problem{Reason: first.Reason, Message: message}
	}
	var names []string
	for _, c := range blocking {
		names = append(names, string(c.Name))
	}
	return &report.Problem{Reason: first.Reason, Message: fmt.Sprintf("%s. Checks not passed: %s; see status.preflight, or: stm update plan %s",
		message, report.Names(names), p.Target.Version)}
}

func describeProblem(p v1.Problem) string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", p.Object, p.Message, p.Remedy), "; ")
}

// Summary returns the checks within the bounds of a status.
func (p *Plan) Summary() []v1.Check {
	checks := slices.Clone(p.Checks)
	for i, c := range checks {
		checks[i].Problems, checks[i].Notes = brief(c.Problems), brief(c.Notes)
		checks[i].Omitted = max(0, len(c.Problems)-maxListed) + max(0, len(c.Notes)-maxListed)
	}
	return checks
}

func brief(problems []v1.Problem) (short []v1.Problem) {
	for _, p := range problems[:min(len(problems), maxListed)] {
		short = append(short, report.BriefProblem(p))
	}
	return short
}
