package images

import (
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/distribution/reference"
)

// maxReference is above the longest name with a tag and a digest.
const maxReference = 600

var (
	registryName = regexp.MustCompile(`(^|[.-])(registry|docker|quay|harbor|artifactory|jfrog|nexus|ecr|mcr|[a-z]*cr\.io|pkg\.dev|cgr\.dev)([.-]|$)`)
	// These hosts start label keys, API groups and the paths of source code.
	otherName    = regexp.MustCompile(`(^|\.)(kubernetes\.io|k8s\.io|x-k8s\.io|helm\.sh|golang\.org)$|^(github\.com|gitlab\.com|bitbucket\.org|gopkg\.in|go\.[a-z]+\.(io|org))$`)
	inCluster    = regexp.MustCompile(`\.svc(\.|$)|\.cluster\.local$`)
	taintEffect  = regexp.MustCompile(`^(NoSchedule|PreferNoSchedule|NoExecute)$`)
	versionLike  = regexp.MustCompile(`^(v[0-9]|[0-9]+[.-]|[1-4]?[0-9]$|(latest|stable|edge|nightly|alpine|slim|musl|glibc)([0-9.-]|$))`)
	numberOnly   = regexp.MustCompile(`^[0-9]+$`)
	numericParts = regexp.MustCompile(`^[0-9./]+$`)
)

// written is a reference as a manifest spells it.
type written struct {
	reference.Named
	text string
}

func parse(text string) (written, bool) {
	if len(text) > maxReference {
		return written{}, false
	}
	named, err := reference.ParseNormalizedNamed(text)
	return written{named, text}, err == nil
}

// hasHost is stricter than the grammar, which also takes any word with a capital for a host.
func hasHost(text string) bool {
	first, _, nested := strings.Cut(text, "/")
	return nested && (strings.ContainsAny(first, ".:") || first == "localhost")
}

// TagOf is "" for a reference without one.
func TagOf(ref reference.Named) string {
	if tagged, ok := ref.(reference.Tagged); ok {
		return tagged.Tag()
	}
	return ""
}

func hasDigest(ref reference.Named) bool {
	_, ok := ref.(reference.Digested)
	return ok
}

// hostOf leaves out the port.
func hostOf(ref reference.Named) string {
	host := strings.ToLower(reference.Domain(ref))
	if name, _, err := net.SplitHostPort(host); err == nil {
		return name
	}
	return strings.Trim(host, "[]")
}

// onlyInCluster reports whether the host means something else, or nothing, to the machine that builds.
func onlyInCluster(ref reference.Named) bool {
	address, err := netip.ParseAddr(hostOf(ref))
	return inCluster.MatchString(hostOf(ref)) || err == nil && !address.IsGlobalUnicast() && !address.IsLoopback()
}

// mayBeAddress reports whether it also reads as HOST:PORT.
func (w written) mayBeAddress() bool {
	return !strings.Contains(w.text, "/") && !hasDigest(w.Named) && numberOnly.MatchString(TagOf(w.Named))
}

// judge weighs a reference that has a tag or a digest.
func (w written) judge(said hint, inSecret bool) Confidence {
	switch {
	case hasHost(w.text):
		return w.judgeByHost(said, inSecret)
	case said == saysImage && !numericParts.MatchString(reference.FamiliarName(w.Named)):
		return Likely
	case said != nearImage || inSecret:
		return lookAlike
	case strings.Contains(w.text, "/") || hasDigest(w.Named) || versionLike.MatchString(TagOf(w.Named)):
		return Likely
	}
	return lookAlike
}

func (w written) judgeByHost(said hint, inSecret bool) Confidence {
	host, tag := hostOf(w.Named), TagOf(w.Named)
	switch {
	case taintEffect.MatchString(tag) || numericParts.MatchString(reference.Path(w.Named)):
		return lookAlike
	case said == saysImage || hasDigest(w.Named) || registryName.MatchString(host):
		return Likely
	case otherName.MatchString(host) || inSecret && !versionLike.MatchString(tag):
		return lookAlike
	case said == nearImage:
		return Likely
	case onlyInCluster(w.Named) || !strings.ContainsAny(host, ".:") && host != "localhost":
		return lookAlike
	}
	return Possible
}
