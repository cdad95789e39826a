package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/shell"
	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

// verdict is what a refusal means for the update. Objects with the same one are named together.
type verdict struct {
	reason, cause, remedy string
	pods, unread          bool
}

// checkObjects judges the dry runs of a stage, whose steps may come in any order that their dependencies allow.
func (f *forecast) checkObjects(ctx context.Context) {
	for _, r := range f.rehearsals {
		var order []verdict
		objects := map[verdict][]operands.Ref{}
		for _, one := range r.refused {
			v, counts := f.judge(ctx, r, one)
			if counts && objects[v] == nil {
				order = append(order, v)
			}
			objects[v] = append(objects[v], one.id)
		}
		for _, v := range order {
			f.tell(r, v, objects[v])
		}
	}
	f.rehearsals = nil
}

func (f *forecast) judge(ctx context.Context, r *rehearsal, one refusal) (v verdict, counts bool) {
	v.pods = one.pod != nil
	gvk := one.wanted.GroupVersionKind()
	absent, isAbsent := missingIn(one.err)
	switch untried := f.untried(one); {
	case len(f.goneAPIs([]object{objectNamed(gvk, "", "")})) > 0:
		return v, false // RemovedAPIs names it.
	case isAbsent && v.pods && f.ahead.brings(absent), one.fresh && !v.pods && heldByItself(one.err):
		return v, false
	case untried != "":
		return verdict{reason: v1.ReasonNotTried, cause: untried}, true
	case meta.IsNoMatchError(one.err):
		v.cause = fmt.Sprintf("the cluster does not serve %s in %s", gvk.Kind, gvk.GroupVersion())
	default:
		v.cause = causeOf(one.err, one.id, r.secrets)
	}
	if !isRefusal(one.err) && !meta.IsNoMatchError(one.err) {
		v.reason, v.unread = v1.ReasonCheckUnknown, mayPass(one.err)
	} else if why := f.doubt(ctx, r, one); why != "" {
		v.reason, v.cause = v1.ReasonCheckUnknown, v.cause+"; but "+why
	} else {
		v.reason, v.remedy = remedyFor(one)
	}
	return v, true
}

// untried says why today's cluster is no judge of an object, if that is so.
func (f *forecast) untried(one refusal) string {
	absent, isAbsent := missingIn(one.err)
	switch {
	case errors.Is(one.err, errDueAPI):
		return "a request would count as the use of an API that is due for removal"
	case isAbsent && f.ahead.brings(absent):
		return "the update brings " + absent.String()
	case meta.IsNoMatchError(one.err) && f.cluster.kinds.Has(one.wanted.GroupVersionKind()),
		one.pod == nil && isInvalid(one.err) && !one.isImmutable(one.err) && f.crdChanges(one.id):
		return "the update brings their API or a new schema for it"
	}
	return ""
}

func remedyFor(one refusal) (reason, remedy string) {
	_, isAbsent := missingIn(one.err)
	switch {
	case one.pod == nil && dropsStoredVersion(one.err):
		return v1.ReasonStoredVersionDropped, fmt.Sprintf("migrate its objects from %s to the storage version as its project describes, which ends with taking that out of status.storedVersions",
			strings.Join(droppedVersions(one.trial), " and "))
	case one.pod == nil && one.isImmutable(one.err):
		return v1.ReasonImmutableField, "set the values that keep the field as it is" + orRecreate(one.id) + orExclude
	case meta.IsNoMatchError(one.err):
		remedy = "install its CRD, or turn off the value that asks for it"
	case isAbsent:
		remedy = "create it, or change the value that names it"
	case says(one.err, deadWebhook):
		remedy = "bring the webhook back, or delete its configuration"
	case says(one.err, quota):
		remedy = "raise the quota, or set the values that fit it"
	case one.origin == fromHook && one.live != nil && !one.serverSide:
		remedy = "delete what an earlier run of the hook has left"
	case one.outgrows && isInvalid(one.err):
		remedy = "have the owner of its CRD update that, or apply the chart's CRD yourself"
	case isInvalid(one.err):
		remedy = "correct the values, or ask the publisher for a fixed chart"
	default:
		remedy = "make an exception in the policy, or set the values that satisfy it"
	}
	if one.pod != nil {
		return v1.ReasonPodsRefused, remedy + orExclude
	}
	return v1.ReasonObjectRefused, remedy + orExclude
}

// orRecreate advises no deletion that may take data with it.
func orRecreate(id operands.Ref) string {
	if holdsData(id.Kind) || id.Kind == "Secret" || !isBuiltIn(id.Group) {
		return ""
	}
	command := "kubectl"
	if id.Namespace != "" {
		command += " -n " + id.Namespace
	}
	command += fmt.Sprintf(" delete %s %s", strings.ToLower(id.Kind), shell.Word(id.Name))
	if id.Kind == "StatefulSet" {
		return ", or delete it without its pods, and the update creates it anew (" + command + " --cascade=orphan)"
	}
	return ", or delete it and do without until the update creates it anew (" + command + ")"
}

func (f *forecast) tell(r *rehearsal, v verdict, objects []operands.Ref) {
	var each []string
	kinds := sets.New[string]()
	for _, id := range objects {
		each = append(each, id.String())
		kinds.Insert(id.Kind)
	}
	what := report.Names(slices.Compact(each))
	if v.pods {
		what = "the pods of " + what
	}
	switch {
	case v.reason == v1.ReasonNotTried:
		// Kinds, as a hook's name may differ on each run.
		f.note(v1.CheckChartObjects, v.reason, r.name.object(), v.cause,
			fmt.Sprintf("no dry run can tell about its objects of kind %s, as %s", report.Names(sets.List(kinds)), v.cause))
	case v.unread:
		f.unseen(r.name.object(), unreadError{fmt.Errorf("a dry run of %s: %s", what, v.cause)}, v1.CheckChartObjects)
	case v.reason != v1.ReasonCheckUnknown:
		f.problem(v1.CheckChartObjects, v.reason, r.name, what+v.cause, fmt.Sprintf("with %s, the API server refuses %s: %s", r.chart, what, v.cause), v.remedy)
	case f.first(topic{v1.CheckChartObjects, v.reason, r.name.object(), what + v.cause}):
		f.found.Unknown(v1.CheckChartObjects, r.name.object(), fmt.Sprintf("a dry run of %s fails today: %s", what, v.cause))
		f.found[len(f.found)-1].Undecided = true
	}
}
