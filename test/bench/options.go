package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

const (
	stm   = "stm"
	floor = "curl"
	// least only loads, with the fewest requests that leave a usable release.
	least = "least"

	load     = "load"
	reload   = "reload"
	download = "download"
	serve    = "serve"
)

var (
	peers     = []string{"oras", "crane", "skopeo"}
	toolNames = slices.Concat([]string{stm}, peers, []string{floor, least})
)

type options struct {
	corpora, registries, tools, measures []string
	delays                               []time.Duration
	rounds                               int
	budget                               time.Duration
	scale                                float64
	stm                                  string
}

func parseOptions() options {
	o := options{delays: []time.Duration{0, 30 * time.Millisecond}}
	choose(&o.corpora, "corpora", "synthetic", "real", "tenfold", "blob")
	choose(&o.registries, "registries", "2", "3")
	choose(&o.tools, "tools", toolNames...)
	choose(&o.measures, "measures", load, reload, download, serve)
	flag.Func("delays", "round-trip times in ms (default 0,30)", o.setDelays)
	flag.IntVar(&o.rounds, "rounds", 0, "rounds to take the median of (default: as many as fit in -time, from 1 to 5)")
	flag.DurationVar(&o.budget, "time", 24*time.Minute, "without -rounds, start no round that would end after this")
	flag.Float64Var(&o.scale, "scale", 1, "factor for the size of every layer, but for the real images")
	flag.StringVar(&o.stm, "stm", "", "the stm to measure (default: built from this checkout)")
	flag.Parse()
	if flag.NArg() > 0 || o.rounds < 0 || !(o.scale > 0) {
		log.Fatal("bench takes only flags, with -scale above 0 and -rounds not below; see -help")
	}
	return o
}

// choose adds a flag that narrows a list.
func choose(into *[]string, name string, all ...string) {
	*into = all
	choices := strings.Join(all, ",")
	flag.Func(name, "some of "+choices+" (default all)", func(value string) error {
		chosen := strings.Split(value, ",")
		if slices.ContainsFunc(chosen, func(one string) bool { return !slices.Contains(all, one) }) {
			return fmt.Errorf("choose from %s", choices)
		}
		*into = slices.DeleteFunc(slices.Clone(all), func(one string) bool { return !slices.Contains(chosen, one) })
		return nil
	})
}

func (o *options) setDelays(value string) error {
	o.delays = nil
	for text := range strings.SplitSeq(value, ",") {
		delay, err := time.ParseDuration(strings.TrimSuffix(text, "ms") + "ms")
		if err != nil || delay < 0 {
			return fmt.Errorf("%q is not a number of milliseconds", text)
		}
		o.delays = append(o.delays, delay)
	}
	slices.Sort(o.delays)
	o.delays = slices.Compact(o.delays)
	return nil
}

func (o *options) wants(measure string) bool { return slices.Contains(o.measures, measure) }
