package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const servicesAtOnce = 8

func (s *snapshot) checkServices(ctx context.Context) report.Findings {
	lists := parallel.Map(servicesAtOnce, s.platform.services, func(one service) report.Findings {
		return append(s.platform.judgeRelease(one, s.Now), s.checkWorkloads(ctx, one)...)
	})
	return slices.Concat(unknown(Services, s.platform.noServices), slices.Concat(lists...), s.checkOperands(ctx), s.platform.unread(Services))
}

// unread tells of the Helm releases whose state is not known. Where that is all of them, the cause is the same.
func (p platform) unread(check v1.CheckName) (found report.Findings) {
	for _, s := range p.services {
		if s.Err != nil {
			found.Unread(s.object(), s.Err, check)
		}
	}
	if len(found) > 1 && len(found) == len(p.services) {
		found[0].Object = "The platform's Helm releases"
		return found[:1]
	}
	return found
}

func (p platform) judgeRelease(s service, now time.Time) (found report.Findings) {
	history := fmt.Sprintf("helm -n %s history %s", s.Namespace, s.Name.Name)
	switch {
	case s.Err != nil, s.Revision == 0 && s.optional:
	case s.Revision == 0 && s.Manager != "":
		found.Note(Services, "ManagedByGitOps", s.object(), fmt.Sprintf("Helm does not know it, and %s manages workloads of its namespace", s.Manager))
	case s.Revision == 0:
		found.Add(Services, "ServiceMissing", s.object(), fmt.Sprintf("release %s has this service, and it is not installed", p.Version),
			"install it or, in the ShturvalUpdate's spec.services, exclude it or give its local name")
		return p.duringHop(found)
	case s.Failed:
		// Helm's own description can quote the release's values.
		found.Add(Services, v1.ReasonHelmFailed, s.object(), fmt.Sprintf("revision %d has failed", s.Revision),
			"fix the cause, then upgrade it again or roll it back; see: "+history)
	case s.Pending && now.Sub(s.Began) < startGrace:
		found.Note(Services, v1.ReasonHelmReleasePending, s.object(), fmt.Sprintf("revision %d has just begun, and is %s", s.Revision, s.Status))
	case s.Pending:
		found.Add(Services, v1.ReasonHelmReleasePending, s.object(), fmt.Sprintf("revision %d is %s", s.Revision, s.Status),
			"let that finish or, if it is stuck, roll it back; see: "+history)
		return p.duringHop(found)
	}
	return found
}
