package faults

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"k8s.io/client-go/kubernetes/scheme"
)

// incidental matches what differs between two tries of the same write: times, identifiers, revisions, messages and generated names.
var incidental = regexp.MustCompile(strings.Join([]string{
	`\d{4}-\d\d-\d\dT[\d:.]+Z`,
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
	`"(resourceVersion|generation|observedGeneration|leaseTransitions|modifiedAt|createdAt|version|update\.shturval\.dev/revision)":"?\d+\b"?,?`,
	`"(message|note|cause|waitingFor|release)":"([^"\\]|\\.)*",?`,
	`\\"message\\":\\"([^\\]|\\[^"\\]|\\\\\\?.)*\\",?`,
	`"managedFields":\[.*?\}\]`,
	`\.v\d+\b`,
	`-[0-9a-f]{8}\b`,
	`-[bcdfghjklmnpqrstvwxz2456789]{5}\b`,
}, "|"))

// identify names a write such that a repetition has the same name, and the next step on the same object has another.
// All events are one write, and so are all renewals of the lease.
func identify(r *http.Request, body []byte) string {
	for _, resource := range []string{"events", "leases"} {
		if strings.Contains(r.URL.Path, "/"+resource) {
			return r.Method + " " + resource
		}
	}
	if object, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); err == nil && strings.Contains(r.Header.Get("Content-Type"), "protobuf") {
		body, _ = json.Marshal(object) // The types of Kubernetes always encode.
	}
	sum := sha256.Sum256(incidental.ReplaceAll(body, nil))
	return fmt.Sprintf("%s %s %x", r.Method, incidental.ReplaceAllString(r.URL.Path, ""), sum[:4])
}
