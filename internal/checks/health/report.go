package health

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// listedPerReason bounds each reason by itself, so that a thousand of one kind hide no other.
const listedPerReason = 5

// Report is the result. Its JSON is the output of "stm diagnose".
type Report struct {
	Time metav1.Time `json:"time"`
	// Healthy is true unless a check has failed.
	Healthy bool       `json:"healthy"`
	Checks  []v1.Check `json:"checks"`
}

// Names lists the checks that have a result.
func (r Report) Names(result v1.CheckResult) []string { return report.ChecksThatAre(result, r.Checks) }

func newReport(found report.Findings, now time.Time) Report {
	r := Report{Time: metav1.NewTime(now)}
	for _, name := range all {
		check, _ := found.Judge(name)
		check.Problems, check.Notes = summarize(check.Problems), summarize(check.Notes)
		r.Checks = append(r.Checks, check)
	}
	r.Healthy = len(r.Names(v1.CheckFailed)) == 0
	return r
}

// summarize lists the first few problems of each reason, and one more entry that counts the rest.
func summarize(problems []v1.Problem) (short []v1.Problem) {
	var reasons []string
	byReason := map[string][]v1.Problem{}
	for _, p := range problems {
		if byReason[p.Reason] == nil {
			reasons = append(reasons, p.Reason)
		}
		byReason[p.Reason] = append(byReason[p.Reason], p)
	}
	for _, reason := range reasons {
		listed := byReason[reason]
		if len(listed) > listedPerReason+1 {
			listed = append(listed[:listedPerReason:listedPerReason], fold(listed[listedPerReason:]))
		}
		for _, p := range listed {
			short = append(short, report.BriefProblem(p))
		}
	}
	return short
}

func fold(rest []v1.Problem) v1.Problem {
	var objects []string
	for _, p := range rest {
		objects = append(objects, p.Object)
	}
	return v1.Problem{Reason: rest[0].Reason, Object: report.Names(objects), Message: fmt.Sprintf("%d more of the same kind", len(rest))}
}
