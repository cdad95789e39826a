package authoring

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/shturval-updater/shturval-updater/internal/release/images"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// The answers that are no reference.
const (
	keep = "keep"
	drop = "drop"
)

// UnsettledError lists what was there for a service's former version, and that only a person can transfer to the new one.
type UnsettledError struct {
	// Flags would keep it all.
	Flags   []string
	reasons []string
}

func (e *UnsettledError) Error() string {
	return "nothing was written, as it is not known what the new version needs in place of these:\n  " + strings.Join(e.reasons, "\n  ")
}

func (e *UnsettledError) add(flag, subject, reason string) {
	e.reasons = append(e.reasons, reason)
	if argument := subject + "=" + keep; !slices.Contains(e.Flags, argument) {
		e.Flags = append(e.Flags, flag, argument)
	}
}

// answers are the values of --image.
type answers struct {
	// named is by normalised reference, and patterns has the most telling first.
	named    map[string]*answer
	patterns []*answer
}

type answer struct {
	typed, text string
	pattern     *regexp.Regexp
	used        bool
}

func readAnswers(typed map[string]string) (answers, error) {
	all := answers{named: map[string]*answer{}}
	for _, key := range slices.Sorted(maps.Keys(typed)) {
		a := &answer{typed: key, text: typed[key]}
		if strings.Contains(key, "*") {
			a.pattern = regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(key, "?")), `\*`, ".*") + "$")
			all.patterns = append(all.patterns, a)
			continue
		}
		ref, err := images.Normalize(key)
		if err != nil {
			return all, fmt.Errorf("--image: %w", err)
		} else if all.named[ref] != nil {
			return all, fmt.Errorf("--image: %s is given twice", ref)
		}
		all.named[ref] = a
	}
	slices.SortStableFunc(all.patterns, func(a, b *answer) int { return cmp.Compare(len(b.typed), len(a.typed)) })
	return all, nil
}

// about returns what a person has said of this very entry, on the command line or in the file.
func (all answers) about(entry releasefile.Image) string {
	if a := all.named[entry.Ref]; a != nil {
		a.used = true
		return a.text
	}
	return strings.TrimSpace(entry.Next)
}

// matching lets a lone "*" stand only for what is in doubt, so "*=keep" holds nothing back that can be raised.
func (all answers) matching(ref string, inDoubt bool) string {
	short := strings.TrimPrefix(strings.TrimPrefix(ref, "docker.io/"), "library/")
	for _, a := range all.patterns {
		if (inDoubt || a.typed != "*") && (a.pattern.MatchString(ref) || a.pattern.MatchString(short)) {
			return a.text
		}
	}
	return ""
}

// checkUsed catches a slip of the hand. A pattern may match nothing, as a script gives the same one each time.
func (all answers) checkUsed() error {
	for _, ref := range slices.Sorted(maps.Keys(all.named)) {
		if a := all.named[ref]; !a.used {
			return fmt.Errorf("--image %s: no images of %s list %s; write it with its tag, as the file has it", a.typed, ReleaseFile, ref)
		}
	}
	return nil
}

// answered returns the entries that take the place of one.
func answered(entry releasefile.Image, text string) (entries []releasefile.Image, err error) {
	if strings.EqualFold(text, drop) {
		return nil, nil
	}
	for word := range strings.SplitSeq(text, ",") {
		ref, err := answeredRef(entry.Ref, strings.TrimSpace(word))
		if err != nil {
			return nil, fmt.Errorf("image %s: %q is no answer: %w", entry.Ref, text, err)
		}
		entries = append(entries, replaced(entry, ref))
	}
	return entries, nil
}

// answeredRef asks for a tag or a digest, or "kep" would be an image on Docker Hub.
func answeredRef(former, word string) (string, error) {
	if strings.EqualFold(word, keep) {
		return former, nil
	}
	if name, _ := splitImage(former); strings.HasPrefix(word, ":") {
		word = name + word
	}
	named, err := reference.ParseNormalizedNamed(word)
	if err != nil || reference.IsNameOnly(named) {
		return "", errors.New(`write keep, drop, ":TAG" or a reference with a tag or a digest`)
	}
	return named.String(), nil
}
