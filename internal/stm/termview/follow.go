package termview

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// Follower shows an update as it goes on.
type Follower struct {
	View
	Out io.Writer
	// Width is that of a terminal, on which the status is drawn in place. With 0, each change is one more line.
	Width int

	drawn int
	said  map[string]string
}

// Away says what a failed read means to somebody who follows an update. It is empty without an error.
// A refusal is quoted, as it names the user and the permission. Other errors differ from one try to the next, and would fill a log.
func Away(err error) string {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return meaning(err) + " to " + safetext.OneLine(err.Error())
	}
	return meaning(err)
}

func meaning(err error) string {
	switch {
	case err == nil:
		return ""
	case apierrors.IsUnauthorized(err):
		return "The API server refuses your login, which may have run out; still trying"
	case apierrors.IsForbidden(err):
		return "The API server denies you access, as is usual for a moment after its restart; still trying"
	}
	return "No answer from the API server, as is usual while it is upgraded; still trying"
}

// Show shows the latest status that was read, and why a newer one could not be, if so.
func (f *Follower) Show(u *v1.ShturvalUpdate, readErr error, now time.Time) {
	if f.Width == 0 {
		f.log(u, Away(readErr), now)
		return
	}
	away := ""
	if readErr != nil {
		away = "\n" + meaning(readErr) + "\n" + safetext.OneLine(readErr.Error()) + "\n"
	}
	fmt.Fprint(f.Out, f.erase()+f.Render(u, now)+away)
	f.drawn = 0
	for line := range strings.Lines(View{}.Render(u, now) + away) {
		f.drawn += 1 + max(0, utf8.RuneCountInString(line)-2)/f.Width // A full row wraps only when more follows.
	}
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
				f.say(u.Status.Floor+string(s.Name), string(s.State)+s.Message, safetext.OneLine(u.Status.Floor)+"  "+f.stage(s, now))
			}
		}
	}
	if u.Status.Phase == v1.PhaseUpdating {
		f.say("notice", notice(u), safetext.OneLine(notice(u)))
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
