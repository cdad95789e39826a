package admin

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// Terms are the facts that a preview rests on, each a sentence. They leave out all that does not matter to the decision.
// A state has a term for each of its values, so any change shows. A danger has one only while it is there, so its end refuses nothing.
type Terms []string

func (t *Terms) add(format string, args ...any) { *t = append(*t, fmt.Sprintf(format, args...)) }

// either adds the term for a state that has two values.
func (t *Terms) either(is bool, yes, no string) {
	if is {
		*t = append(*t, yes)
	} else {
		*t = append(*t, no)
	}
}

// Agreement holds the terms that a person has been shown. A nil one is for an act without a preview, and covers all.
type Agreement map[string]bool

// Seal writes the terms for a form, which hands them back to Unseal.
func (t Terms) Seal() string {
	var marks []string
	for _, term := range t {
		marks = append(marks, mark(term))
	}
	return strings.Join(marks, ".")
}

// Unseal joins the terms of several seals. Without any, it covers only an act that has no terms.
func Unseal(seals ...string) Agreement {
	agreed := Agreement{}
	for mark := range strings.SplitSeq(strings.Join(seals, "."), ".") {
		agreed[mark] = true
	}
	return agreed
}

// Agree is the yes to a preview.
func (t Terms) Agree() Agreement { return Unseal(t.Seal()) }

func mark(term string) string {
	sum := sha256.Sum256([]byte(term))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// Covers returns a *ChangedError if one of the present terms was not shown.
func (a Agreement) Covers(present ...Terms) error {
	var news Terms
	for _, term := range slices.Concat(present...) {
		if a != nil && !a[mark(term)] && !slices.Contains(news, term) {
			news = append(news, term)
		}
	}
	if len(news) == 0 {
		return nil
	}
	return &ChangedError{news}
}

// ChangedError refuses an act whose preview no longer holds.
type ChangedError struct{ News Terms }

func (e *ChangedError) Error() string {
	const listed = 8
	text := "nothing was changed, as this is new since the preview:"
	for _, term := range e.News[:min(len(e.News), listed)] {
		text += "\n- " + safetext.OneLine(term)
	}
	if more := len(e.News) - listed; more > 0 {
		text += fmt.Sprintf("\n- and %d more", more)
	}
	return text
}

// locked runs an attempt that reads an object, checks it, and writes it only if it is still the one that was read.
// So no change slips in between check and write, and a controller's write of the status costs only another attempt.
func locked(attempt func() error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 30, Duration: 10 * time.Millisecond, Factor: 1.1, Jitter: 1}, attempt)
}

// replace is the write of such an attempt. action names it in a refusal.
func (c Cluster) replace(ctx context.Context, action string, read, edited client.Object, options ...client.PatchOption) error {
	if err := c.Patch(ctx, edited, client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{}), options...); err != nil {
		return Refusal(action, err)
	}
	return nil
}
