package readiness

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shturval-updater/shturval-updater/internal/kube/operands"
)

const (
	// countsBytes keeps a Counts well within a ConfigMap. That is room for about 6,000 owners.
	countsBytes = 400 << 10
	// headcountBytes is the JSON of one, without the owner's name.
	headcountBytes = 36
)

// Counts holds the custom resources that own pods with no workload in between, by their kind and "NAMESPACE/NAME".
// Nothing else says how many pods they should have.
type Counts map[string]map[string]Headcount

// Headcount is that of one owner.
type Headcount struct {
	// Pods counts those that were Ready, and do not run to completion.
	Pods int `json:"pods"`
	// Intent is the checksum of the owner's operands.Index.Intent.
	Intent uint32 `json:"intent"`
}

// intents is operands.Index.Intent.
type intents func(context.Context, operands.Ref) (string, error)

func checksum(intent string) uint32 { return crc32.ChecksumIEEE([]byte(intent)) }

func countPods(ctx context.Context, caused []subject, intentOf intents) (Counts, error) {
	podCounts, room := Counts{}, countsBytes
	for _, s := range caused {
		if s.serving == 0 || !operands.Custom(s.GroupKind) {
			continue
		}
		kind, name := s.GroupKind.String(), s.Namespace+"/"+s.Name
		if room -= len(name) + headcountBytes; room < 0 {
			break
		}
		intent, err := intentOf(ctx, s.Ref)
		if err != nil {
			return nil, err
		}
		if podCounts[kind] == nil {
			podCounts[kind] = map[string]Headcount{}
		}
		podCounts[kind][name] = Headcount{s.serving, checksum(intent)}
	}
	return podCounts, nil
}

// compare marks the owners that have lost pods, and adds those that have none left.
func (c Counts) compare(ctx context.Context, caused []subject, intentOf intents) ([]subject, error) {
	at := make(map[operands.Ref]int, len(caused))
	for i, s := range caused {
		at[s.Ref] = i
	}
	for _, kind := range slices.Sorted(maps.Keys(c)) {
		for _, key := range slices.Sorted(maps.Keys(c[kind])) {
			namespace, name, _ := strings.Cut(key, "/")
			ref, before := operands.Ref{GroupKind: schema.ParseGroupKind(kind), Namespace: namespace, Name: name}, c[kind][key]
			i, has := at[ref]
			if has && caused[i].staying() >= before.Pods {
				continue
			}
			intent, err := intentOf(ctx, ref)
			if err != nil {
				return nil, err
			}
			if intent == "" {
				continue
			}
			if !has {
				i, caused = len(caused), append(caused, subject{Ref: ref})
			}
			caused[i].lose(before.Pods, checksum(intent) != before.Intent)
		}
	}
	return caused, nil
}

// staying counts the pods that are there to stay. The faulty ones among them are judged as such.
func (s *subject) staying() int {
	n := s.serving
	for _, p := range slices.Concat(s.faulty, s.stranded) {
		if p.lasting {
			n++
		}
	}
	return n
}

// lose takes an owner whose spec has changed to have been scaled.
func (s *subject) lose(had int, changed bool) {
	count := fmt.Sprintf("%d of the %d pods that it had before", s.staying(), had)
	if changed {
		s.left = "was changed, and has " + count
		return
	}
	s.lacks, s.shrunk = Fault{Message: "it has " + count, Remedy: "see its operator's log"}, true
}
