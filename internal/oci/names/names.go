// Package names says where a release and its content lie below a registry's prefix. These names are part of the format.
package names

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"
)

// The repositories that are not images.
const (
	ReleasePath  = "shturval/release"
	ChannelPath  = "shturval/channel"
	ProgramsPath = "shturval/kubernetes"
	ChartsPath   = "shturval/charts/"
)

// A release or a map is stored as a document: an image whose first layer holds one JSON file.
// The file's name is signed with it, so neither can pass for the other.
const (
	ReleaseFile = "release.json"
	MapFile     = "versions.json"
)

// HoldsDocuments reports whether a repository is that of the releases or of the maps, and so never a release's content.
func HoldsDocuments(path string) bool { return path == ReleasePath || path == ChannelPath }

// DefaultChannel is the channel of whoever names none.
const DefaultChannel = "stable"

// HostScript is the name of the one file in the artifact of a host script.
const HostScript = "host-script"

// MapTag is the tag of a version map.
func MapTag(channel string, revision int64) string {
	return fmt.Sprintf("%s-%d", channel, revision)
}

// ParseMapTag is the reverse of MapTag.
func ParseMapTag(tag string) (channel string, revision int64, ok bool) {
	i := strings.LastIndex(tag, "-")
	revision, err := strconv.ParseInt(tag[i+1:], 10, 64)
	channel = tag[:max(i, 0)]
	return channel, revision, err == nil && channel != "" && tag == MapTag(channel, revision)
}

// DigestTag keeps a manifest from a registry's clean-up of untagged content.
func DigestTag(d digest.Digest) string { return "digest-" + d.Encoded() }

// ReferrersTag holds the list of a manifest's referrers in a registry that has no API for them.
func ReferrersTag(subject digest.Digest) string {
	return fmt.Sprintf("%s-%s", subject.Algorithm(), subject.Encoded())
}

// SignatureTag is where cosign keeps the signatures of a manifest, in the manifest's own repository.
func SignatureTag(subject digest.Digest) string { return ReferrersTag(subject) + ".sig" }

// AttachmentTags are where cosign keeps the signatures and the attestations of a manifest.
func AttachmentTags(subject digest.Digest) []string {
	return []string{SignatureTag(subject), ReferrersTag(subject) + ".att"}
}

// SubjectTags are all tags under which something is attached to a manifest.
func SubjectTags(subject digest.Digest) []string {
	return append(AttachmentTags(subject), ReferrersTag(subject))
}

// CopyTag is where a load keeps its own copy of what it has added under one of the SubjectTags.
func CopyTag(tag string, manifest digest.Digest) string { return tag + "." + manifest.Encoded()[:12] }

var copySuffix = regexp.MustCompile(`^(sha256-[0-9a-f]{64}(?:\.sig|\.att)?)\.[0-9a-f]{12}$`)

// OriginalTag is the reverse of CopyTag. It leaves any other tag as it is.
func OriginalTag(tag string) string { return copySuffix.ReplaceAllString(tag, "$1") }
