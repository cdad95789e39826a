// Package health finds what is wrong with a running cluster. It changes nothing.
// "stm diagnose" runs it with the user's permissions, and the updater every 15 minutes.
//
// Messages give times and never ages, so a problem that lasts reads the same in every run.
package health

import (
	"context"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// The checks.
const (
	Nodes        v1.CheckName = "Nodes"
	ControlPlane v1.CheckName = "ControlPlane"
	SystemPods   v1.CheckName = "SystemPods"
	Machines     v1.CheckName = v1.CheckMachines
	Services     v1.CheckName = "Services"
	VersionDrift v1.CheckName = "VersionDrift"
	Channel      v1.CheckName = "Channel"
	Certificates v1.CheckName = "Certificates"
)

var all = []v1.CheckName{Nodes, ControlPlane, SystemPods, Machines, Services, VersionDrift, Channel, Certificates}

// Interval is the time between the updater's own runs.
const Interval = 15 * time.Minute

const (
	timeout = 2 * time.Minute
	// startGrace is how long a pod or a node may take to start.
	startGrace = 5 * time.Minute
	// warnAhead is how early the end of a certificate, or of a version's support, is told.
	warnAhead = 30 * 24 * time.Hour
)

// Input is the cluster to check.
type Input struct {
	Config *rest.Config
	// Client must not be cached.
	Client client.Client
	// Update is nil where UpdateErr says why it cannot be read.
	Update    *v1.ShturvalUpdate
	UpdateErr error
	Now       time.Time
}

// Run runs every check. What one of them cannot read keeps no other from running.
func Run(ctx context.Context, in Input) Report {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s := &snapshot{Input: in, server: askServer(ctx, in.Config)}
	if s.server.shut() {
		return newReport(s.shutOut(), in.Now)
	}
	s.observe(ctx)
	found := report.Together(ctx,
		s.checkNodes, s.checkControlPlane, s.checkSystemPods, s.checkMachines,
		s.checkServices, s.checkVersions, s.checkChannel, s.checkCertificates,
	)
	return newReport(found, in.Now)
}

// shutOut spares every check its own wait for an API server that does not let us in. An expired certificate may be why.
func (s *snapshot) shutOut() report.Findings {
	found := append(s.server.judge(), judgeExpired(s.connectionCertificates(), s.Now)...)
	for _, check := range all {
		if check != ControlPlane {
			found.Unknown(check, "The cluster", "it cannot be read without the API server")
		}
	}
	return found
}

// excuse turns problems into notes, and says why they are expected.
func excuse(found report.Findings, why string) report.Findings {
	for i, f := range found {
		if !f.Harmless && f.Reason != v1.ReasonCheckUnknown {
			found[i].Harmless, found[i].Message, found[i].Remedy = true, f.Message+"; "+why, ""
		}
	}
	return found
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
