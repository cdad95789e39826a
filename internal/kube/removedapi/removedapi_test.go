package removedapi

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
)

func TestBetween(t *testing.T) {
	tests := []struct {
		from, to, api string
		want          bool
	}{
		{"1.31.2", "1.32.0", "flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema", true},
		{"1.32.0", "1.33.4", "flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema", false},
		{"1.36.0", "1.36.9", "storage.k8s.io/v1beta1 VolumeAttributesClass", false},
		{"1.36.9", "1.37.0", "storage.k8s.io/v1beta1 VolumeAttributesClass", true},
		{"1.9.0", "1.22.0", "apiextensions.k8s.io/v1beta1 CustomResourceDefinition", true},
		{"1.25.0", "1.26.0", "autoscaling/v2beta2 HorizontalPodAutoscaler", true},
		{"1.35.0", "1.36.0", "scheduling.k8s.io/v1alpha1 Workload", true},
		{"1.36.8", "1.37.2", "scheduling.k8s.io/v1alpha2 PodGroup", true},
		{"1.37.2", "1.38.0", "admissionregistration.k8s.io/v1alpha1 MutatingAdmissionPolicy", false},
		{"1.37.2", "1.38.0", "coordination.k8s.io/v1alpha2 LeaseCandidate", false},
		{"1.9.0", "1.100.0", "v1 Endpoints", false},
	}
	for _, tt := range tests {
		removed := Between(version.MustParseGeneric(tt.from), version.MustParseGeneric(tt.to))
		if got := slices.ContainsFunc(removed, func(a API) bool { return a.String() == tt.api }); got != tt.want {
			t.Errorf("from %s to %s removes %s: %t, want %t", tt.from, tt.to, tt.api, got, tt.want)
		}
	}
}

func TestJudge(t *testing.T) {
	const (
		gauge  = `apiserver_requested_deprecated_apis{group="storage.k8s.io",version="v1beta1",resource="volumeattributesclasses",removed_release="1.36",subresource=`
		series = gauge + `""} 1` + "\n" + gauge + `"status"} 1` + "\n" +
			`apiserver_request_total{group="storage.k8s.io",version="v1beta1",resource="volumeattributesclasses",verb=`
	)
	tests := []struct {
		name, verb string
		served     []string
		want       bool
	}{
		{"the garbage collector watches the only version", "WATCH", []string{"v1beta1"}, false},
		{"a client writes the only version", "APPLY", []string{"v1beta1"}, true},
		{"a client reads an old version", "WATCH", []string{"v1", "v1beta1"}, true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var versions []schema.GroupVersion
			for _, name := range tt.served {
				versions = append(versions, schema.GroupVersion{Group: "storage.k8s.io", Version: name})
			}
			mapper := meta.NewDefaultRESTMapper(versions)
			for _, gv := range versions {
				mapper.Add(gv.WithKind("VolumeAttributesClass"), meta.RESTScopeRoot)
			}
			requests, err := deprecatedRequests(strings.NewReader(series + `"` + tt.verb + `"} 3` + "\n"))
			if err != nil || len(requests) != 1 {
				t.Fatalf("got %v, %v; want one request", requests, err)
			}
			if removed, used := judge(requests[0], mapper); used != tt.want || removed.String() != "1.37" {
				t.Errorf("judge() = %s, %t; want the postponed 1.37, %t", removed, used, tt.want)
			}
		})
	}
}

func TestAPageThatIsNotMetricsDoesNotPass(t *testing.T) {
	if requests, err := deprecatedRequests(strings.NewReader("<html>Sign in</html>\n")); err == nil {
		t.Errorf("got %v and no error", requests)
	}
}
