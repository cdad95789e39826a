package removedapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func TestObjectsThatTheTargetCannotReadAreFound(t *testing.T) {
	const (
		api  = "/apis/scheduling.k8s.io/v1alpha2"
		list = `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "items": [%s]}`
	)
	answers := map[string]string{api: "{}", api + "/workloads": fmt.Sprintf(list, ""), api + "/podgroups": fmt.Sprintf(list, `{"metadata": {"name": "a"}}`)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answers[r.URL.Path] == "" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, answers[r.URL.Path])
	}))
	defer server.Close()
	config := &rest.Config{Host: server.URL}
	if found := stored(t.Context(), config, version.MajorMinor(1, 36)); len(found) > 0 {
		t.Errorf("for 1.36: got %v", found)
	}
	found := stored(t.Context(), config, version.MajorMinor(1, 37))
	if len(found) != 1 || found[0].Reason != v1.ReasonRemovedAPIStored || found[0].Object != "API scheduling.k8s.io/v1alpha2 PodGroup" {
		t.Errorf("for 1.37: got %v", found)
	}
}
