package main

import (
	"fmt"
	"slices"
	"time"
)

// verdict is the outcome of one goal in one cell.
type verdict struct {
	goal, figure string
	met          bool
}

// verdicts judges the goals for which the run has the figures. Times go by the median, all else by the worst round.
func (b *bench) verdicts(c cell) []verdict {
	if c.release.huge {
		return b.footprintVerdicts(c)
	}
	return slices.Concat(b.loadVerdicts(c), b.reloadVerdicts(c), b.downloadVerdicts(c), b.footprintVerdicts(c))
}

// fastestPeer finds none unless all three ran, as the goals are about the fastest of them.
func (b *bench) fastestPeer(c cell, measure string) (name string, best float64) {
	for _, peer := range peers {
		samples := b.results[key{c, measure, peer}]
		if len(samples) == 0 {
			return "", 0
		}
		if took := middle(samples, seconds); name == "" || took < best {
			name, best = peer, took
		}
	}
	return name, best
}

func (b *bench) loadVerdicts(c cell) (verdicts []verdict) {
	own := b.results[key{c, load, stm}]
	if len(own) == 0 {
		return nil
	}
	took := middle(own, seconds)
	if peer, best := b.fastestPeer(c, load); peer != "" {
		verdicts = append(verdicts, verdict{"Load at least 1.6 times as fast as the fastest peer", fmt.Sprintf("%.2f times as fast as %s", best/took, peer), best/took >= 1.6})
	}
	if curl := b.results[key{c, load, floor}]; len(curl) > 0 {
		ratio := took / middle(curl, seconds)
		verdicts = append(verdicts, verdict{"Load within 1.15 times the floor", fmt.Sprintf("%.2f times", ratio), ratio <= 1.15})
	}
	// The relay also counts headers, manifests and the release, for which this allows 2 KiB a request.
	unique := mib(c.release.UniqueBytes())
	once := worst(own, sent) <= unique+worst(own, requests)*mib(2<<10)
	return append(verdicts, verdict{"The unique bytes, once", fmt.Sprintf("%.1f MiB for %.1f", worst(own, sent), unique), once})
}

func (b *bench) reloadVerdicts(c cell) []verdict {
	own := b.results[key{c, reload, stm}]
	if len(own) == 0 {
		return nil
	}
	verdicts := []verdict{{"Second load writes nothing", fmt.Sprintf("%.0f writes", worst(own, writes)), worst(own, writes) == 0}}
	if took := middle(own, seconds); c.delay == 30*time.Millisecond {
		verdicts = append(verdicts, verdict{"Second load within 1.5 s", fmt.Sprintf("%.2f s", took), took <= 1.5})
	}
	return verdicts
}

func (b *bench) downloadVerdicts(c cell) []verdict {
	own := b.results[key{c, download, stm}]
	peer, best := b.fastestPeer(c, download)
	if len(own) == 0 || peer == "" {
		return nil
	}
	took := middle(own, seconds)
	return []verdict{{"Download no slower than the fastest peer", fmt.Sprintf("%.2f s, %s %.2f s", took, peer, best), took <= best}}
}

func (b *bench) footprintVerdicts(c cell) []verdict {
	own := slices.Concat(b.results[key{c, load, stm}], b.results[key{c, reload, stm}], b.results[key{c, download, stm}])
	if len(own) == 0 {
		return nil
	}
	above, extra := worst(own, peak)-mib(b.idle), worst(own, beyondOutput)
	littered := slices.ContainsFunc(own, func(s sample) bool { return s.littered })
	files := map[bool]string{false: "no other file", true: "other files"}[littered]
	// The file system's own records count as written too.
	allowed := 1 + worst(own, func(s sample) float64 { return mib(s.kept) })/100
	return []verdict{
		{"At most 64 MiB above `stm version`", fmt.Sprintf("%.0f MiB", above), above <= 64},
		{"No scratch space", fmt.Sprintf("%s, %.1f MiB written beyond the output", files, extra), !littered && extra <= allowed},
	}
}
