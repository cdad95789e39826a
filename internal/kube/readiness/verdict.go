package readiness

import (
	"fmt"
	"slices"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	// stalledAfter is how long a roll that was broken before may stand still, in case that the upgrade fixes it.
	stalledAfter = time.Minute
	// hopelessAfter is how long an image may fail to be pulled. Other faults do pass, as while a database is migrated.
	hopelessAfter = 90 * time.Second
)

// timing is where a wait stands for one subject.
type timing struct {
	// still is how long the subject has not moved.
	still, timeout time.Duration
	// over is true at the last scan.
	over bool
}

func (t timing) stillFor(d time.Duration) bool { return t.over || t.still >= min(d, t.timeout/2) }

// verdict is what a subject means for a wait.
type verdict struct {
	// trouble is nil if the subject holds nothing up.
	trouble *trouble
	notes   []string
	// replace holds pods to delete.
	replace []pod
}

// trouble holds a wait up.
type trouble struct {
	subject operands.Ref
	// lacks is zero where the pod alone is the trouble, and pod where none is to blame.
	lacks Fault
	pod   pod
	// hopeless ends the wait at once.
	hopeless bool
}

// judge decides without I/O.
func judge(s subject, before Defects, t timing) verdict {
	v := judgeStrictly(s, before, t)
	if v.trouble != nil && s.optedOut {
		return verdict{notes: []string{fmt.Sprintf("%s is not ready, and has opted out of the wait", s.Ref)}}
	}
	return v
}

func judgeStrictly(s subject, before Defects, t timing) (v verdict) {
	untouched := before.Unfinished && before.Spec == s.spec
	if fresh := before.fresh(s.faulty, t.stillFor(t.timeout)); len(fresh) > 0 && (!untouched || s.GroupKind != operands.Job) {
		p := fresh[0]
		v.trouble = &trouble{subject: s.Ref, pod: p, hopeless: s.failed || p.Reason == ReasonImagePullFailed && t.still >= hopelessAfter}
		return v
	}
	// Where every pod had a fault, no node can show that the new pods are worse than the old ones that serve by now.
	if before.Out && s.ready > 0 && len(s.faulty) > 0 {
		s.replace = nil
	}
	if s.unseen {
		s.lacks = Fault{Message: "its controller has not seen the change"}
	}
	if s.lacks.Message != "" && !untouched && (!s.busy || !t.over) && (len(s.replace) > 0 || !stalledAsBefore(s, before, t)) {
		v = verdict{trouble: &trouble{subject: s.Ref, lacks: s.lacks, hopeless: s.failed}, replace: s.replace}
		if inTheWay := slices.Concat(s.ending, worstFirst(s.faulty)); len(inTheWay) > 0 {
			v.trouble.pod = inTheWay[0]
		}
		return v
	}
	return verdict{notes: notesOn(s)}
}

// stalledAsBefore is true for what only its old defects keep from finishing.
func stalledAsBefore(s subject, before Defects, t timing) bool {
	if s.failed || s.shrunk || s.GroupKind == operands.Job || !t.stillFor(stalledAfter) {
		return false
	}
	// A StatefulSet replaces no pod while another is out of service.
	blocked := s.GroupKind == operands.StatefulSet && len(s.ending) == 0 && len(s.faulty)+len(s.stranded) > 0 &&
		!slices.ContainsFunc(s.faulty, func(p pod) bool { return !slices.Contains(before.Pods, p.uid) })
	// Otherwise pods that serve must not be left old: the new ones may have the same fault for another cause.
	return blocked || before.Out && s.ready == 0 || before.Unfinished && len(s.faulty) == 0 && s.ready >= before.Ready
}

// notesOn says what a subject that holds nothing up is short of.
func notesOn(s subject) (notes []string) {
	if s.left != "" {
		notes = append(notes, fmt.Sprintf("%s %s", s.Ref, s.left))
	}
	if len(s.faulty) > 0 {
		p := worstFirst(s.faulty)[0]
		notes = append(notes, fmt.Sprintf("%s was broken before: %s", s.Ref, within(p.ref(), s.Ref, p.Message)))
	}
	if s.lacks.Message != "" {
		notes = append(notes, fmt.Sprintf("%s is not waited for: %s", s.Ref, s.lacks.Message))
	}
	if len(s.stranded) > 0 {
		var nodes []string
		for _, p := range s.stranded {
			nodes = append(nodes, p.node)
		}
		slices.Sort(nodes)
		notes = append(notes, fmt.Sprintf("%s is not waited for on nodes that are down: %s", s.Ref, report.Names(slices.Compact(nodes))))
	}
	return notes
}

func within(part, whole operands.Ref, message string) string {
	if part == whole {
		return message
	}
	return part.String() + ": " + message
}
