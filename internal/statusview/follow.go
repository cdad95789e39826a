package statusview

import (
	"fmt"
	"io"
	"strings"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

const (
	wrapOff = "\x1b[?7l" // A wrapped line would spoil the count of lines to redraw.
	wrapOn  = "\x1b[?7h"
)

// Follower shows an update as it goes on.
type Follower struct {
	View
	Out io.Writer
	// Redraw draws the status in place, as on a terminal. Otherwise each change is one more line.
	Redraw bool

	drawn int
	said  map[string]string
}

// Show shows the latest status that was read, and why a newer one could not be, if so.
func (f *Follower) Show(u *v1.ShturvalUpdate, readErr error, now time.Time) {
	away := ""
	if readErr != nil {
		away = "No answer from the API server, as is usual while it is upgraded; still trying"
	}
	if !f.Redraw {
		f.log(u, away, now)
		return
	}
	text := f.Render(u, now)
	if away != "" {
		text += "\n" + away + "\n" + OneLine(readErr.Error()) + "\n"
	}
	fmt.Fprint(f.Out, f.erase()+wrapOff+text+wrapOn)
	f.drawn = strings.Count(text, "\n")
}

// End makes room for the final status.
func (f *Follower) End(u *v1.ShturvalUpdate, now time.Time) {
	if f.said != nil {
		f.log(u, "", now)
		fmt.Fprintln(f.Out)
	}
	fmt.Fprint(f.Out, f.erase())
}

func (f *Follower) erase() string {
	if f.drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dF\x1b[J", f.drawn)
}

func (f *Follower) log(u *v1.ShturvalUpdate, away string, now time.Time) {
	if f.said == nil {
		f.said = map[string]string{}
	}
	// Until the updater answers, the stages are those of the update before.
	if u.Status.ObservedGeneration >= u.Generation {
		for _, s := range u.Status.Stages {
			if s.State != v1.StageNotStarted {
				f.say(u.Status.Floor+string(s.Name), string(s.State)+s.Message, OneLine(u.Status.Floor)+"  "+f.stage(s, now))
			}
		}
	}
	if u.Status.Phase == v1.PhaseUpdating {
		f.say("notice", notice(u), OneLine(notice(u)))
	}
	f.say("away", away, away)
}

// say prints a line if what is known of its topic has changed.
func (f *Follower) say(topic, known, line string) {
	if f.said[topic] != known && line != "" {
		fmt.Fprintln(f.Out, line)
	}
	f.said[topic] = known
}
