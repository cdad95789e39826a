package host

import (
	"regexp"
	"strings"
)

const maxComplaint = 600

// fatalLine matches the ways in which Kubernetes' binaries and etcd say why they end.
var fatalLine = regexp.MustCompile(`(?m)(?:"command failed",? ?(?:err=|"err":)"|^panic: |^[Ee]rror: |^error execution |^\s*\[ERROR |^flag provided but not defined)(.*)$`)

// quotedText matches up to the quote that ends a log line's value.
var quotedText = regexp.MustCompile(`^(?:[^"\\]|\\.)*`)

// complaintsIn picks the reasons for a failure from a binary's output, which may be a page of usage or a stack.
// The rest is never quoted, as it may hold the values of settings.
func complaintsIn(output string) (complaints []string) {
	for _, m := range fatalLine.FindAllStringSubmatch(output, -1) {
		line := m[0]
		if strings.HasPrefix(line, `"command failed"`) {
			line = strings.ReplaceAll(quotedText.FindString(m[1]), `\"`, `"`)
		}
		// The kubelet goes on with all of its configuration.
		line, _, _ = strings.Cut(strings.TrimSpace(line), ", path: &")
		complaints = append(complaints, strings.ToValidUTF8(line[:min(len(line), maxComplaint)], ""))
	}
	return complaints
}
