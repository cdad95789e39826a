package authoring

import (
	"regexp"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/sets"
)

var dottedNumber = regexp.MustCompile(`\d\.\d`)

// runningSource returns the source that keeps a tag such as "latest" or "16" on the image that runs, or "".
// A build would otherwise pin what the tag names by then, and the first update would install that unasked.
func (b *baseline) runningSource(ref string, uses []Use) string {
	named, err := reference.ParseNormalizedNamed(ref)
	tagged, hasTag := named.(reference.Tagged)
	if err != nil || !hasTag || strings.Contains(ref, "@") || dottedNumber.MatchString(tagged.Tag()) || len(uses) == 0 {
		return ""
	}
	running := sets.New[string]()
	for _, use := range uses {
		// An image that was imported on the node, or pulled under another name, has no digest that its registry would know.
		id, err := reference.ParseNormalizedNamed(strings.TrimPrefix(use.ImageID, "docker-pullable://"))
		if _, hasDigest := id.(reference.Digested); err == nil && hasDigest && id.Name() == named.Name() {
			running.Insert(id.String())
		}
	}
	if running.Len() > 1 {
		b.warnf("Pods run %d different images as %s. A build takes what that tag names then, unless you give its entry one of them as \"from\": %s.", running.Len(), ref, some(sets.List(running)))
		return ""
	}
	source, _ := running.PopAny()
	return source
}
