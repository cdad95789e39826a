// Package report turns the outcome of a reconcile into conditions and events.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

const (
	maxMessage = 4096 // the bound in the CRDs
	maxNote    = 1024 // the API server's bound for an event
)

// Conditions has the types that make up an Outcome.
var Conditions = []string{v1.ConditionReady, v1.ConditionReconciling, v1.ConditionStalled}

// Outcome is where an object stands. Exactly one of its three conditions is true.
type Outcome struct {
	// Condition is the one that is true.
	Condition string
	Reason    string
	Message   string
}

// Ready is the outcome of an object that has reached its spec.
func Ready(reason, message string) Outcome { return Outcome{v1.ConditionReady, reason, message} }

// Working is the outcome of an object that needs time and no person.
func Working(reason, message string) Outcome {
	return Outcome{v1.ConditionReconciling, reason, message}
}

// Stalled is the outcome of an object that needs a person.
func Stalled(reason, message string) Outcome { return Outcome{v1.ConditionStalled, reason, message} }

// IsReady is true for the outcomes of Ready.
func (o Outcome) IsReady() bool { return o.Condition == v1.ConditionReady }

// IsStalled is true for the outcomes of Stalled.
func (o Outcome) IsStalled() bool { return o.Condition == v1.ConditionStalled }

// Of reads an outcome back. It is zero if none was set.
func Of(conditions []metav1.Condition) Outcome {
	for _, c := range conditions {
		if c.Status == metav1.ConditionTrue && slices.Contains(Conditions, c.Type) {
			return Outcome{c.Type, c.Reason, c.Message}
		}
	}
	return Outcome{}
}

// Set writes the three conditions.
func (o Outcome) Set(conditions *[]metav1.Condition, generation int64, now metav1.Time) {
	for _, kind := range Conditions {
		status := metav1.ConditionFalse
		if kind == o.Condition {
			status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(conditions, metav1.Condition{
			Type: kind, Status: status, Reason: o.Reason, Message: Clip(o.Message),
			ObservedGeneration: generation, LastTransitionTime: now,
		})
	}
}

// Announce records an event if the outcome is of another kind than the one before.
func (o Outcome) Announce(recorder events.EventRecorder, object runtime.Object, before Outcome) {
	if o.Condition == before.Condition && o.Reason == before.Reason {
		return
	}
	kind := corev1.EventTypeNormal
	if o.IsStalled() {
		kind = corev1.EventTypeWarning
	}
	Event(recorder, object, kind, o.Reason, o.Message)
}

// Event records an event.
func Event(recorder events.EventRecorder, object runtime.Object, kind, reason, message string) {
	recorder.Eventf(object, nil, kind, reason, reason, "%s", clip(message, maxNote))
}

// NewEvent is for an object that is gone or in another cluster, and for an event that a recorder must not fold into an earlier one.
func NewEvent(about corev1.ObjectReference, kind, reason, message string) *corev1.Event {
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault), GenerateName: v1.Name + "-"},
		InvolvedObject: about, Type: kind, Reason: reason, Message: clip(message, maxNote),
		Source: corev1.EventSource{Component: v1.Name}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

// Clip shortens a message to what a status holds. It keeps both ends: a cause comes first and a remedy last.
// The login and the query of a URL are left out, as a chart's or a pod's error may quote one.
func Clip(message string) string { return clip(message, maxMessage) }

// Brief is Clip for one of many messages in a status.
func Brief(message string) string { return clip(message, maxNote) }

// BriefProblem applies Brief to each text of a problem.
func BriefProblem(p v1.Problem) v1.Problem {
	return v1.Problem{Reason: p.Reason, Object: Brief(p.Object), Message: Brief(p.Message), Remedy: Brief(p.Remedy)}
}

func clip(message string, limit int) string {
	const gap = " ... "
	if message = redact.Text(message); len(message) <= limit {
		return message
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(message[:half]+gap+message[len(message)-half:], "")
}

// Names lists the first few of many names.
func Names(names []string) string { return FirstNames(names, 5) }

// FirstNames lists names up to a number, and counts the rest.
func FirstNames(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Problem is an error that a retry does not fix. Its message names the cause and the remedy.
type Problem struct {
	Reason  string
	Message string
}

func (p *Problem) Error() string { return p.Message }

// IsProblem is true for an error that wraps one.
func IsProblem(err error) bool { return errors.As(err, new(*Problem)) }

// AsOutcome is Stalled for a Problem, and Working for any other error, which a retry may fix.
func AsOutcome(err error) Outcome {
	if p, ok := errors.AsType[*Problem](err); ok {
		return Stalled(p.Reason, p.Message)
	}
	return Working(v1.ReasonRetrying, err.Error())
}

// LacksPermission tells RBAC's refusal from an admission policy's, which has the same code. The updater has every permission,
// so it hears this only from an API server that has just started and has yet to read the roles.
func LacksPermission(err error) bool {
	return err != nil && strings.Contains(err.Error(), `is forbidden: User "`)
}
