package health

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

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

// announce records at most one event for each check, and one for the run. It repeats them, as an event is kept for an hour.
func (r *reconciler) announce(u *v1.ShturvalUpdate, result health.Report) {
	for _, check := range result.Checks {
		if check.Result == v1.CheckFailed {
			r.failed.Insert(check.Name)
			r.event(u, corev1.EventTypeWarning, reasonFailed, describe(check))
		} else if check.Result == v1.CheckPassed && r.failed.Has(check.Name) {
			r.failed.Delete(check.Name)
			r.event(u, corev1.EventTypeNormal, reasonRecovered, string(check.Name)+" passes again")
		}
	}
	if unknown := result.Names(v1.CheckUnknown); result.Healthy && len(unknown) > 0 {
		r.event(u, corev1.EventTypeNormal, reasonIncomplete, "No problem was found, but these checks could not run in full: "+strings.Join(unknown, ", ")+"; see: stm diagnose")
	} else if result.Healthy {
		r.event(u, corev1.EventTypeNormal, reasonPassed, "All health checks pass")
	}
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

// event makes the action differ with the message. The recorder folds events of one reason
// and action into a series, which keeps only the first text.
func (r *reconciler) event(u *v1.ShturvalUpdate, kind, reason, message string) {
	message = report.Brief(safetext.OneLine(message))
	r.events.Eventf(u, nil, kind, reason, fmt.Sprintf("CheckHealth-%08x", crc32.ChecksumIEEE([]byte(message))), "%s", message)
}
