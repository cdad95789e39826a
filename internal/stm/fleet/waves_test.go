package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func on(context, version string, aliases ...string) Member {
	u := &v1.ShturvalUpdate{Status: v1.ShturvalUpdateStatus{CurrentVersion: version, Floor: version, Phase: v1.PhaseIdle}}
	return Member{Context: context, Aliases: aliases, Update: u}
}

func TestArrange(t *testing.T) {
	members := []Member{on("ahead", "3.0.0"), on("a", "2.0.0"), on("b", "1.0.0", "b2"), on("hub", "1.0.0"), {Context: "dead", Err: errors.New("away")}}
	tests := []struct{ name, management, canaries, want string }{
		{"the default canary may be done, but not past", "hub", "", "management:hub canary:a rest:ahead rest:b rest:dead"},
		{"canaries go as they are named, by any of their names", "", "hub b2", "canary:hub canary:b rest:ahead rest:a rest:dead"},
		{"management clusters go as they are named", "hub a", "", "management:hub management:a canary:b rest:ahead rest:dead"},
		{"a management cluster is no canary", "hub", "hub", "hub is a management cluster, and so goes before the canary; choose another canary"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			all, err := Arrange(members, "2.0.0", strings.Fields(tt.management), strings.Fields(tt.canaries))
			var got []string
			for _, s := range all {
				got = append(got, fmt.Sprintf("%s:%s", s.Wave, s.Context))
			}
			if err != nil {
				got = append(got, err.Error())
			}
			if got := strings.Join(got, " "); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
}

func count(all []Standing, states ...State) (n int) {
	for _, s := range all {
		if slices.Contains(states, s.State) {
			n++
		}
	}
	return n
}

var failures = []State{Failed, Blocked, Paused, Cancelled, Refused, Unreachable, TimedOut}

func drawFleet(t *rapid.T) (all []Standing) {
	found := rapid.SampledFrom([]State{NotStarted, NotStarted, NotStarted, NotStarted, NotStarted, Done, Done, Updating, FailedBefore})
	for _, wave := range waveOrder {
		for _, state := range rapid.SliceOfN(found, 0, 8).Draw(t, string(wave)) {
			all = append(all, Standing{Wave: wave, State: state})
		}
	}
	return all
}

// Whatever a rollout finds, and in whatever order the clusters end. To replay a failure, pass the -rapid.seed that it prints.
func TestNextKeepsTheOrderAndGetsThere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, concurrency := drawFleet(t), rapid.IntRange(1, 5).Draw(t, "concurrency")
		failAt := rapid.IntRange(0, 2*len(all)).Draw(t, "the step at which one fails")
		for step := 0; ; step++ {
			for _, i := range next(all, concurrency) {
				all[i].State = checkStart(t, all, i, concurrency)
			}
			checkNoneWaitsInVain(t, all, concurrency)
			var running []int
			for i, s := range all {
				if s.State == Updating || s.State == Retrying {
					running = append(running, i)
				}
			}
			if len(running) == 0 {
				break
			}
			ended := &all[rapid.SampledFrom(running).Draw(t, "ends")]
			if ended.State = Done; step == failAt {
				ended.State = rapid.SampledFrom(failures).Draw(t, "failure")
			}
		}
		if count(all, failures...) == 0 && count(all, Done) != len(all) {
			t.Fatalf("nothing has failed, yet the rollout ends at %v", all)
		}
	})
}

// checkStart returns the state of a cluster that may start.
func checkStart(t *rapid.T, all []Standing, i, concurrency int) State {
	s := all[i]
	switch {
	case count(all, failures...) > 0:
		t.Fatalf("%d starts after a failure", i)
	case s.State == FailedBefore:
		return Retrying
	case s.State != NotStarted:
		t.Fatalf("%d starts though it is %s", i, s.State)
	case count(all, FailedBefore, Retrying) > 0:
		t.Fatalf("%d starts while an earlier failure stands", i)
	case count(all, Updating) >= concurrency, s.Wave != Rest && count(all, Updating) > 0:
		t.Fatalf("%d starts beside too many", i)
	case slices.ContainsFunc(all[:i], func(before Standing) bool {
		return before.State == NotStarted || before.Wave != s.Wave && before.State != Done
	}):
		t.Fatalf("%d starts out of turn", i)
	}
	return Updating
}

func checkNoneWaitsInVain(t *rapid.T, all []Standing, concurrency int) {
	open := !slices.ContainsFunc(all, func(s Standing) bool { return s.Wave != Rest && s.State != Done }) && count(all, failures...)+count(all, Retrying) == 0
	if open && count(all, NotStarted) > 0 && count(all, Updating) < concurrency {
		t.Fatalf("only %d of %d run", count(all, Updating), concurrency)
	}
}
