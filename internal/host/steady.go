package host

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/base/parallel"
)

// A kubelet's unit starts it again every 10 seconds, so it gets several chances.
const steadyChecks, startupChecks = 15, 75

var errUnsteady = errors.New("it does not stay up")

// awaitSteadyKubelet holds the task until one kubelet process has lasted. A kubelet that crashes soon
// after each start keeps its node Ready, and the rollout would spread it to every node.
func (h machine) awaitSteadyKubelet(ctx context.Context) error {
	for last, steady, checks := "", 0, 1; ; checks++ {
		pid, err := UnitProperty(ctx, "kubelet.service", "MainPID")
		if err != nil {
			return err
		}
		if steady++; pid != last || pid == "0" {
			last, steady = pid, 0
		}
		if steady >= steadyChecks {
			return nil
		} else if steady == 0 && checks >= startupChecks {
			return errUnsteady
		}
		if err := parallel.Sleep(ctx, h.Poll); err != nil {
			return err
		}
	}
}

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
