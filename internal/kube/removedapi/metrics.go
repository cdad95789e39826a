package removedapi

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	deprecatedGauge = "apiserver_requested_deprecated_apis"
	requestCounter  = "apiserver_request_total"
	maxLine         = 1 << 20
)

var writeVerbs = []model.LabelValue{"POST", "PUT", "PATCH", "APPLY"}

// request is a resource with a date of removal that the API server has been asked for.
type request struct {
	schema.GroupVersionResource
	removed *version.Version
	written bool
}

// deprecatedRequests reads an API server's metrics. The result is sorted.
func deprecatedRequests(metrics io.Reader) ([]request, error) {
	series, err := readSeries(metrics, deprecatedGauge, requestCounter)
	if err != nil {
		return nil, err
	}
	if len(series[requestCounter]) == 0 {
		return nil, errors.New("they count no requests")
	}
	written := map[schema.GroupVersionResource]bool{}
	for _, labels := range series[requestCounter] {
		if slices.Contains(writeVerbs, labels["verb"]) {
			written[resourceOf(labels)] = true
		}
	}
	requests := map[schema.GroupVersionResource]request{}
	for _, labels := range series[deprecatedGauge] {
		// Some APIs, such as v1 Endpoints, are deprecated and stay.
		if removed, err := version.ParseGeneric(string(labels["removed_release"])); err == nil {
			resource := resourceOf(labels)
			requests[resource] = request{resource, removed, written[resource]}
		}
	}
	return slices.SortedFunc(maps.Values(requests), func(a, b request) int { return strings.Compare(a.String(), b.String()) }), nil
}

func resourceOf(labels model.Metric) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: string(labels["group"]), Version: string(labels["version"]), Resource: string(labels["resource"])}
}

// readSeries returns the labels of each series of the named metrics. It parses no others, which run to many megabytes.
func readSeries(metrics io.Reader, names ...string) (map[string][]model.Metric, error) {
	var wanted bytes.Buffer
	lines := bufio.NewScanner(metrics)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if name, _, _ := strings.Cut(lines.Text(), "{"); slices.Contains(names, name) {
			wanted.WriteString(lines.Text() + "\n")
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	series := map[string][]model.Metric{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			labels := model.Metric{}
			for _, pair := range metric.GetLabel() {
				labels[model.LabelName(pair.GetName())] = model.LabelValue(pair.GetValue())
			}
			series[name] = append(series[name], labels)
		}
	}
	return series, errors.Join(lines.Err(), err)
}
