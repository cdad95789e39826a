package main

import (
	"fmt"
	"slices"
)

// figure picks one number from a sample.
type figure func(sample) float64

func mib(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func seconds(s sample) float64       { return s.time.Seconds() }
func syncedSeconds(s sample) float64 { return (s.time + s.sync).Seconds() }
func sent(s sample) float64          { return mib(s.sent) }
func received(s sample) float64      { return mib(s.received) }
func requests(s sample) float64      { return float64(s.requests) }
func writes(s sample) float64        { return float64(s.writes) }
func peak(s sample) float64          { return mib(s.peak) }
func written(s sample) float64       { return mib(s.written) }

// beyondOutput is what a run wrote to disk that it did not keep.
func beyondOutput(s sample) float64 { return max(0, mib(s.written-s.kept)) }

func (f figure) of(samples []sample) []float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = f(s)
	}
	return values
}

func middle(samples []sample, f figure) float64 { return median(f.of(samples)) }
func worst(samples []sample, f figure) float64  { return slices.Max(f.of(samples)) }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func withRange(values []float64) string {
	if len(values) == 1 {
		return fmt.Sprintf("%.2f", values[0])
	}
	return fmt.Sprintf("%.2f (%.2f–%.2f)", median(values), slices.Min(values), slices.Max(values))
}

func rounded(values []float64) string { return fmt.Sprintf("%.0f", median(values)) }
