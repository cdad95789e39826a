package scale

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	sizes     = flag.String("nodes", "500,5000", "the numbers of workers")
	nodeTime  = flag.Duration("node-time", 5*time.Minute, "the mean time of a kubelet's update; each takes from half to one and a half times that")
	moved     = flag.Float64("pods", 0.2, "pods of Deployments for each worker, which the drains move")
	stateful  = flag.Float64("members", 0.06, "pods of StatefulSets for each worker, which the drains evict one at a time")
	unrelated = flag.Int("unrelated", 4, "pods for each worker that are on no node")
	idleTime  = flag.Duration("idle", time.Minute, "how long the idle updater is watched")
	profile   = flag.String("profile", "", "address on which the updater serves /debug/pprof/")
)

func BenchmarkScale(b *testing.B) {
	log.SetLogger(logr.Discard())
	for size := range strings.SplitSeq(*sizes, ",") {
		workers, err := strconv.Atoi(size)
		must(b, err)
		b.Run(fmt.Sprint(workers, " nodes"), func(b *testing.B) { measure(b, workers) })
	}
}

func measure(b *testing.B, workers int) {
	c := start(b, workers)
	c.deploy(int(*moved*float64(workers)), int(*stateful*float64(workers)))
	before := c.usage()
	c.addUnrelatedPods(*unrelated * workers)
	c.say("memory: %d MiB before %d unrelated pods, %d MiB with them", before.resident>>20, *unrelated*workers, c.usage().resident>>20)
	c.watchIdle()

	before = c.usage()
	r := c.update()
	after := c.usage()
	perNode := func(from, to usage) string {
		return fmt.Sprintf("%.1f reads, %.1f writes, %.1f ms of CPU", (to.reads-from.reads)/float64(workers), (to.writes-from.writes)/float64(workers), 1000*(to.cpu-from.cpu)/float64(workers))
	}
	c.say("for each node, up to the first worker: %s", perNode(before, r.atFirstWorker))
	c.say("for each node, from there:             %s", perNode(r.atFirstWorker, after))
	c.say("for each node, in all:                 %s", perNode(before, after))
	took, ideal, delays := r.took(), r.ideal(), r.delays()
	c.say("rollout: %s, %.3f times the ideal %s, with at most %d of %d places taken", took.Round(time.Second), took.Seconds()/ideal.Seconds(), ideal.Round(time.Second), r.mostOut, r.places)
	c.say("from a node's end to the next one's start: median %s, 99th percentile %s, most %s", percentile(delays, 50), percentile(delays, 99), percentile(delays, 100))
	answers := r.answerTimes()
	c.say("one read from the API server meanwhile: median %s, 99th percentile %s, most %s", percentile(answers, 50), percentile(answers, 99), percentile(answers, 100))
	c.say("peak memory: %d MiB", after.peak>>20)
	c.say("largest objects in bytes: %v", r.largest)
	if r.mostOut > r.places {
		b.Error("the budget did not hold")
	}
	b.ReportMetric(took.Seconds()/ideal.Seconds(), "x-ideal")
	b.ReportMetric(percentile(delays, 99).Seconds(), "s-delay-p99")
	b.ReportMetric(float64(after.peak>>20), "MiB")
}

func must(b testing.TB, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
