package main

import (
	"fmt"
	"slices"
)

// verdict is the outcome of one goal in one cell.
type verdict struct {
	goal, figure string
	met          bool
}

// verdicts judges the goals for which the run has the figures. Times go by the median, all else by the worst round.
func (b *bench) verdicts(c cell) []verdict {
	if c.release.huge {
		return slices.Concat(b.serveVerdicts(c), b.footprintVerdicts(c))
	}
	return slices.Concat(b.loadVerdicts(c), b.reloadVerdicts(c), b.downloadVerdicts(c), b.serveVerdicts(c), b.footprintVerdicts(c))
}

// fastestPeer finds none unless all three ran, as the goals are about the fastest of them.
func (b *bench) fastestPeer(c cell, measure string, by figure) (name string, best float64) {
	for _, peer := range peers {
		samples := b.results[key{c, measure, peer}]
		if len(samples) == 0 {
			return "", 0
		}
		if took := middle(samples, by); name == "" || took < best {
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
	if peer, best := b.fastestPeer(c, load, seconds); peer != "" {
		verdicts = append(verdicts, verdict{"Load faster than the fastest peer", fmt.Sprintf("%.2f times as fast as %s", best/took, peer), took < best})
	}
	if curl := b.results[key{c, load, floor}]; len(curl) > 0 {
		ratio, most := took/middle(curl, seconds), map[string]float64{"synthetic": 1.15, "real": 1.25}[c.release.name]
		figure := fmt.Sprintf("%.2f times", ratio)
		if fewest := b.results[key{c, load, least}]; len(fewest) > 0 {
			figure += fmt.Sprintf("; the fewest requests take %.2f times", middle(fewest, seconds)/middle(curl, seconds))
		}
		verdicts = append(verdicts, verdict{fmt.Sprintf("Load within %g times curl", most), figure, ratio <= most})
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
	if peer, best := b.fastestPeer(c, reload, seconds); peer != "" {
		ratio := middle(own, seconds) / best
		verdicts = append(verdicts, verdict{"Second load within 1.5 times the fastest peer", fmt.Sprintf("%.2f times %s", ratio, peer), ratio <= 1.5})
	}
	return verdicts
}

func (b *bench) downloadVerdicts(c cell) []verdict {
	own := b.results[key{c, download, stm}]
	peer, best := b.fastestPeer(c, download, syncedSeconds)
	if len(own) == 0 || peer == "" {
		return nil
	}
	took := middle(own, syncedSeconds)
	return []verdict{{"Download faster than the fastest peer, with `sync`", fmt.Sprintf("%.2f s, %s %.2f s", took, peer, best), took < best}}
}

func (b *bench) serveVerdicts(c cell) []verdict {
	own := b.results[key{c, serve, stm}]
	if len(own) == 0 {
		return nil
	}
	return []verdict{{"First pull from a bundle within 1 s", fmt.Sprintf("%.2f s", middle(own, seconds)), middle(own, seconds) <= 1}}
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
