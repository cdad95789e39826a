package updatechannel

import (
	"slices"
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/channel"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func TestWhatMakesAPollDue(t *testing.T) {
	seen := inputs{uid: "first", generation: 1, position: channel.Position{Installed: "2.14.0"}}
	last := poll{}.after(seen, false, 6*time.Hour, noon)
	for name, tt := range map[string]struct {
		change func(*inputs)
		want   time.Duration
	}{
		"nothing":                       {func(*inputs) {}, 5 * time.Hour},
		"our removal of the last label": {func(in *inputs) { in.labels = map[string]string{} }, 5 * time.Hour},
		"a label without a value":       {func(in *inputs) { in.labels = map[string]string{"team": ""} }, 0},
		"the spec":                      {func(in *inputs) { in.generation++ }, 0},
		"a channel made anew":           {func(in *inputs) { in.uid = "second" }, 0},
		"a hop that has begun":          {func(in *inputs) { in.position.Floor = "2.15.0" }, 0},
	} {
		in := seen
		tt.change(&in)
		if got := last.wait(in, noon.Add(time.Hour)); got != tt.want {
			t.Errorf("%s: wait() = %s, want %s", name, got, tt.want)
		}
	}
	if got := last.wait(seen, noon.Add(6*time.Hour)); got > 0 {
		t.Errorf("after the interval: wait() = %s", got)
	}
	if got := (poll{inputs: seen}).wait(seen, noon); got > 0 {
		t.Errorf("after a refresh label: wait() = %s", got)
	}
}

func TestAnUnfinishedHopIsPolledForEachMinute(t *testing.T) {
	in := inputs{position: channel.Position{Installed: "2.14.0", Floor: "2.15.0"}}
	if got := (poll{}).after(in, false, 6*time.Hour, noon).wait(in, noon); got != time.Minute {
		t.Errorf("wait() = %s", got)
	}
}

func TestFailuresAreRetriedWithinMinutes(t *testing.T) {
	for interval, want := range map[time.Duration][]float64{
		6 * time.Hour: {10, 20, 40, 80, 160, 300, 300, 21600, 10},
		time.Minute:   {10, 20, 40, 60, 60, 60, 60, 60, 10},
	} {
		p := poll{token: "asked"}
		var seconds []float64
		for _, failed := range []bool{true, true, true, true, true, true, true, false, true} {
			p = p.after(inputs{}, failed, interval, noon)
			seconds = append(seconds, p.wait(inputs{}, noon).Seconds())
		}
		if !slices.Equal(seconds, want) || p.token != "asked" {
			t.Errorf("every %s: waits %v seconds with the token %q, want %v", interval, seconds, p.token, want)
		}
	}
}
