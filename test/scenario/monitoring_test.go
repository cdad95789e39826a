package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// scrape returns our samples from every updater pod, without the prefix of their names.
func (c cluster) scrape(ctx context.Context) (samples string, pods int, err error) {
	addresses := strings.Fields(c.sh("kubectl -n shturval-update-system get pods -l app.kubernetes.io/component=controller -o 'jsonpath={..podIP}'"))
	for _, ip := range addresses {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(ip, "8080")+"/metrics", http.NoBody)
		c.must(err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", 0, err
		}
		body, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
			return "", 0, errors.Join(err, fmt.Errorf("%s: %s", response.Status, body))
		}
		for line := range strings.Lines(string(body)) {
			if sample, ours := strings.CutPrefix(line, "shturval_update_"); ours {
				samples += sample
			}
		}
	}
	return samples, len(addresses), nil
}

// awaitMetrics waits until exactly one sample begins with each of the texts.
func (c cluster) awaitMetrics(want ...string) {
	c.t.Helper()
	c.eventually(func(ctx context.Context) error {
		samples, _, err := c.scrape(ctx)
		for _, text := range want {
			if n := strings.Count("\n"+samples, "\n"+text); err == nil && n != 1 {
				err = fmt.Errorf("%d samples begin with %s in:\n%s", n, text, samples)
			}
		}
		return err
	})
}

func (c cluster) checkStandby() {
	c.t.Log("A replica that stands by is scraped too, and repeats nothing.")
	c.sh("kubectl -n shturval-update-system scale deployment shturval-update --replicas 2; kubectl -n shturval-update-system rollout status deployment shturval-update")
	samples, pods, err := c.scrape(c.t.Context())
	c.must(err)
	c.equal("pods and their samples of the version", fmt.Sprint(pods, strings.Count(samples, "version_info")), "2 1")
}

// checkJournal is for an update to 2.15.0 in which the drain of worker-1 was blocked once.
func (c cluster) checkJournal() {
	told := map[string][]string{}
	for line := range strings.Lines(c.UpdaterLogs(100000)) {
		var entry struct{ Msg, Result, Stage, State, Node, Step, Reason string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil && !strings.HasPrefix(line, "==> ") {
			c.t.Errorf("this line of the log is not JSON: %s", line)
		}
		if entry.Reason == v1.ReasonDrainBlocked {
			entry.Step += ":blocked"
		}
		about := strings.TrimSpace(entry.Msg + " " + entry.Stage + entry.Node)
		told[about] = append(told[about], entry.Result+entry.State+entry.Step)
	}
	c.equal("stage", strings.Join(told["Stage NodeConfig"], " "), "Running Completed")
	// A drain that goes on may end in the same pass, so its recovery has no line for certain.
	steps := strings.Join(told["Node step worker-1"], " ")
	if !regexp.MustCompile(`^(Pending )?Draining Draining:blocked (Draining )?UpdatingKubelet VerifyingKubelet Completed$`).MatchString(steps) {
		c.t.Errorf("the steps of worker-1 are logged as: %s", steps)
	}
	// The old updater and the new one log one each, and their logs come in any order.
	c.equal("hops", fmt.Sprint(len(told["Hop"])), "2")
	c.contains(strings.Join(told["Hop"], " "), "Unfinished", "Completed")
}
