package health

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// The reasons of the events.
const (
	reasonFailed     = "HealthCheckFailed"
	reasonRecovered  = "HealthCheckRecovered"
	reasonPassed     = "HealthChecksPassed"
	reasonIncomplete = "HealthChecksIncomplete"
)

func logResult(log logr.Logger, result health.Report) {
	for _, check := range result.Checks {
		if check.Result != v1.CheckPassed || len(check.Notes) > 0 {
			log.Info("Health check", "check", check.Name, "result", check.Result, "problems", check.Problems, "notes", check.Notes)
		}
	}
	log.Info("The health checks have run", "healthy", result.Healthy, "failed", result.Names(v1.CheckFailed), "unknown", result.Names(v1.CheckUnknown))
}

type notice struct{ kind, reason, message string }

// decide gives at most one event for each check, and one for the run, with the checks that have not passed since they failed.
// It repeats the events, as each is kept for an hour.
func decide(result health.Report, failedBefore sets.Set[v1.CheckName]) (events []notice, failed sets.Set[v1.CheckName]) {
	failed = failedBefore.Clone()
	for _, check := range result.Checks {
		if check.Result == v1.CheckFailed {
			events, failed = append(events, notice{corev1.EventTypeWarning, reasonFailed, describe(check)}), failed.Insert(check.Name)
		} else if check.Result == v1.CheckPassed && failed.Has(check.Name) {
			events, failed = append(events, notice{corev1.EventTypeNormal, reasonRecovered, string(check.Name) + " passes again"}), failed.Delete(check.Name)
		}
	}
	if unknown := result.Names(v1.CheckUnknown); result.Healthy && len(unknown) > 0 {
		events = append(events, notice{corev1.EventTypeNormal, reasonIncomplete, "No problem was found, but these checks could not run in full: " + strings.Join(unknown, ", ") + "; see: stm diagnose"})
	} else if result.Healthy {
		events = append(events, notice{corev1.EventTypeNormal, reasonPassed, "All health checks pass"})
	}
	return events, failed
}

// describe gives a failed check's first problem in full, and names the objects of the others.
func describe(check v1.Check) string {
	first := check.Problems[0]
	message := strings.TrimSuffix(fmt.Sprintf("%s: %s: %s; %s", check.Name, first.Object, first.Message, first.Remedy), "; ")
	var others []string
	for _, p := range check.Problems[1:] {
		if p.Reason != v1.ReasonCheckUnknown {
			others = append(others, fmt.Sprintf("%s (%s)", p.Object, p.Reason))
		}
	}
	if len(others) > 0 {
		message += ". Also " + report.Names(others) + "; see: stm diagnose"
	}
	return message
}

// announce makes the action differ with the message. The recorder folds events of one reason
// and action into a series, which keeps only the first text.
func (r *reconciler) announce(u *v1.ShturvalUpdate, events []notice) {
	for _, e := range events {
		message := report.Brief(safetext.OneLine(e.message))
		r.events.Eventf(u, nil, e.kind, e.reason, fmt.Sprintf("CheckHealth-%08x", crc32.ChecksumIEEE([]byte(message))), "%s", message)
	}
}
