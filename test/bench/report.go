package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// column is one figure of one measure.
type column struct {
	title, measure string
	figure         figure
	format         func([]float64) string
}

var (
	loadColumns = []column{
		{"Load, s", load, seconds, withRange},
		{"MiB sent", load, sent, rounded},
		{"Requests", load, requests, rounded},
		{"Peak MiB", load, peak, rounded},
		{"First pull without a load, s", serve, seconds, withRange},
		{"Second load, s", reload, seconds, withRange},
		{"Its writes", reload, writes, rounded},
	}
	downloadColumns = []column{
		{"Download, s", download, seconds, withRange},
		{"With `sync`, s", download, syncedSeconds, withRange},
		{"MiB received", download, received, rounded},
		{"Requests", download, requests, rounded},
		{"Peak MiB", download, peak, rounded},
		{"MiB written", download, written, rounded},
	}
)

func (b *bench) report(w io.Writer, complete bool) {
	fmt.Fprintf(w, "%s. %s.\n\n", hardware(), strings.Join(b.versions, ", "))
	fmt.Fprintf(w, "`%s` took %s. Figures are medians, with the range in brackets; rounds: %d.\n", command(), time.Since(b.started).Round(time.Second), b.roundsDone())
	if !complete {
		fmt.Fprint(w, "\n**The run did not finish.**\n")
	}
	for _, note := range b.notes {
		fmt.Fprintf(w, "\n%s\n", note)
	}
	cells := b.cells()
	for _, r := range b.releases {
		if r.huge {
			cells = append(cells, b.hugeCell(r))
			continue
		}
		fmt.Fprintf(w, "\n### Corpus: %s\n\n%d images, with %.0f MiB in %d unique blobs.\n", r.name, len(r.Images), mib(r.UniqueBytes()), len(r.Unique))
		b.comparison(w, r, loadColumns)
		b.comparison(w, r, downloadColumns)
	}
	b.footprints(w, cells)
	b.goals(w, cells)
}

func (b *bench) roundsDone() (most int) {
	for _, samples := range b.results {
		most = max(most, len(samples))
	}
	return most
}

func (b *bench) comparison(w io.Writer, r *release, columns []column) {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !b.wants(c.measure) })
	titles := []string{"Registry", "Delay", "Tool"}
	for _, c := range columns {
		titles = append(titles, c.title)
	}
	var rows [][]string
	for _, c := range b.cells() {
		for _, tool := range b.tools {
			if figures := b.figures(c, tool, columns); c.release == r && strings.Join(figures, "") != "" {
				rows = append(rows, append([]string{c.registry, fmt.Sprint(c.delay.Milliseconds(), " ms"), tool}, figures...))
			}
		}
	}
	table(w, "", titles, rows)
}

func (b *bench) figures(c cell, tool string, columns []column) []string {
	figures := make([]string, len(columns))
	for i, column := range columns {
		if samples := b.results[key{c, column.measure, tool}]; len(samples) > 0 {
			figures[i] = column.format(column.figure.of(samples))
		}
	}
	return figures
}

func (b *bench) footprints(w io.Writer, cells []cell) {
	var rows [][]string
	for _, c := range cells {
		row := []string{c.String(), fmt.Sprintf("%.0f", mib(c.release.UniqueBytes()))}
		for _, measure := range []string{load, reload, download} {
			row = append(row, "")
			if samples := b.results[key{c, measure, stm}]; len(samples) > 0 {
				row[len(row)-1] = fmt.Sprintf("%.0f", worst(samples, peak)-mib(b.idle))
			}
		}
		if strings.Join(row[2:], "") != "" {
			rows = append(rows, row)
		}
	}
	heading := fmt.Sprintf("\n### Memory\n\nThe highest peak of `stm`, in MiB above the %.0f of `stm version`.\n", mib(b.idle))
	table(w, heading, []string{"Setting", "Unique MiB", "Load", "Second load", "Download"}, rows)
}

func (b *bench) goals(w io.Writer, cells []cell) {
	var rows [][]string
	for _, c := range cells {
		for _, v := range b.verdicts(c) {
			rows = append(rows, []string{v.goal, c.String(), v.figure, map[bool]string{true: "met", false: "**missed**"}[v.met]})
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
	table(w, "\n### Goals\n", []string{"Goal", "Setting", "Figure", "Result"}, rows)
}

func table(w io.Writer, heading string, titles []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "%s\n| %s |\n|%s\n", heading, strings.Join(titles, " | "), strings.Repeat("---|", len(titles)))
	for _, row := range rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(row, " | "))
	}
}

func command() string {
	if len(os.Args) == 1 {
		return "make bench"
	}
	return "make bench BENCH='" + strings.Join(os.Args[1:], " ") + "'"
}

var processorName = regexp.MustCompile(`model name\s*: (.*)`)

func hardware() string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := processorName.FindSubmatch(info); match != nil {
		processor = string(match[1])
	}
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	var system syscall.Sysinfo_t
	_ = syscall.Sysinfo(&system)
	memory := float64(system.Totalram) * float64(system.Unit) / (1 << 30)
	return fmt.Sprintf("%d cores of %s, %.0f GiB of memory, Linux %s", runtime.NumCPU(), processor, memory, strings.TrimSpace(string(kernel)))
}
