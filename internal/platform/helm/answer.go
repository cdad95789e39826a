package helm

import (
	"cmp"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"

	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	accountKind  = "ServiceAccount"
	priorityKind = "PriorityClass"
	runtimeKind  = "RuntimeClass"
)

// The API server tells these apart only in words.
var (
	denial       = regexp.MustCompile(`(?:admission webhook "([^"]*)"|[pP]olicy '[^']*'(?: with binding '[^']*')?) denied (?:the )?request`)
	deadWebhook  = regexp.MustCompile(`failed calling webhook "([^"]*)"`)
	noEscalation = regexp.MustCompile(`attempting to grant RBAC permissions|does not have "\w+" permission|must have "\w+" permission`)
	unknownField = regexp.MustCompile(`field not declared in schema|unknown field`)
	misshapen    = regexp.MustCompile(`failed to create typed patch object|no patch can be made|is no valid object`)
	immutable    = regexp.MustCompile(`immutable|updates to .* are forbidden|(?:may|can) ?not (?:be )?(?:change|update)|can not be less than`)
	absences     = map[schema.GroupKind]*regexp.Regexp{
		{Kind: namespaceKind}: regexp.MustCompile(`^namespaces "()([^"]+)" not found`),
		{Kind: accountKind}:   regexp.MustCompile(`error looking up service account ([^/]+)/([^:]+): .* not found`),
		{Group: schedulingv1.GroupName, Kind: priorityKind}: regexp.MustCompile(`no PriorityClass with name ()(\S+) was found`),
		{Group: nodev1.GroupName, Kind: runtimeKind}:        regexp.MustCompile(`RuntimeClass "()([^"]+)" not found`),
	}

	subject     = regexp.MustCompile(`^(?:\S+ "[^"]*" is (?:invalid|forbidden)|failed to create typed patch object \([^)]*\)|Internal error occurred): `)
	quotesValue = regexp.MustCompile(`(?:Invalid|Unsupported|Duplicate) value: |, got &`)
)

func says(err error, pattern *regexp.Regexp) bool {
	return err != nil && pattern.MatchString(err.Error())
}

// isDenial is true for the refusal of a webhook or a policy, which may have any code.
func isDenial(err error) bool { return says(err, denial) }

// isInvalid is true if the object is at fault by the rules of its API.
func isInvalid(err error) bool {
	return !isDenial(err) && (apierrors.IsInvalid(err) || says(err, misshapen) || apierrors.IsRequestEntityTooLargeError(err) ||
		apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "cannot be handled as"))
}

// isRefusal is true for an answer that the updater would get too.
func isRefusal(err error) bool {
	_, absent := missingIn(err)
	return isDenial(err) || isInvalid(err) || absent || says(err, deadWebhook) || apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) && !lacksPermission(err)
}

func lacksPermission(err error) bool { return report.LacksPermission(err) || says(err, noEscalation) }

// mayPass is true for the lack of an answer that the updater will get if it waits.
func mayPass(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return !answered || lacksPermission(err) || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err)
}

// webhookIn names the webhook that has refused, or has not answered.
func webhookIn(err error) string {
	for _, pattern := range []*regexp.Regexp{denial, deadWebhook} {
		if match := pattern.FindStringSubmatch(err.Error()); match != nil {
			return match[1]
		}
	}
	return ""
}

// missingIn returns the object for whose absence another is refused.
func missingIn(err error) (operands.Ref, bool) {
	if err == nil || isDenial(err) {
		return operands.Ref{}, false
	}
	for kind, pattern := range absences {
		if match := pattern.FindStringSubmatch(err.Error()); match != nil {
			return operands.Ref{GroupKind: kind, Namespace: match[1], Name: match[2]}, true
		}
	}
	return operands.Ref{}, false
}

// causeOf words an answer about an object without the object's name, and without anything that it quotes from the object.
func causeOf(err error, id operands.Ref, secrets map[string]any) string {
	text := err.Error()
	if at := denial.FindStringIndex(text); at == nil {
		// A diff of the object may follow on further lines. Those of a list of faults begin with a field's path.
		text, _, _ = strings.Cut(strings.NewReplacer("errors:\n  .", ".", "\n  .", "; .").Replace(text), "\n")
	} else if id.Kind == "Secret" {
		// A policy may quote any part of the data, in any form.
		text = text[:at[1]]
	}
	return explain(errors.New(withoutValues(subject.ReplaceAllString(text, ""))), secrets)
}

// withoutValues drops what follows "Invalid value: " and the like. That can be a whole pod template.
func withoutValues(text string) string {
	var kept strings.Builder
	for {
		at := quotesValue.FindStringIndex(text)
		if at == nil {
			return kept.String() + text
		}
		kept.WriteString(strings.TrimSuffix(strings.TrimSuffix(text[:at[1]], ": "), ", got &"))
		text = text[at[1]:]
		text = text[valueLength(text):]
	}
}

// valueLength measures a value in JSON or in Go's syntax, with which the text begins.
func valueLength(text string) int {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case strings.IndexByte("{[(", c) >= 0:
			depth++
		case depth > 0 && strings.IndexByte("}])", c) >= 0:
			depth--
		case depth == 0 && strings.IndexByte(":,;]\n", c) >= 0:
			return i
		}
	}
	return len(text)
}

// secretData returns the values of a Secret, which a chart may have made up or looked up.
func secretData(o *unstructured.Unstructured) (values []any) {
	if o == nil || o.GetKind() != "Secret" {
		return nil
	}
	for _, value := range stringsIn(o.Object["data"]) {
		plain, _ := base64.StdEncoding.DecodeString(value) // What is no base64 is hidden as it stands.
		values = append(values, cmp.Or(string(plain), value))
	}
	return append(values, o.Object["stringData"])
}
