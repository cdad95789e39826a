//go:build linux

package cli

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shturval-updater/shturval-updater/test/barecluster"
)

// user runs stm against a cluster.
type user struct {
	barecluster.Cluster
	t *testing.T
}

// person reads what stm writes, and gives the next answer at each question. An answer may first change the cluster.
type person struct {
	mu       sync.Mutex
	read     bytes.Buffer
	keyboard io.Writer
	answers  []func() string
	asked    int
}

func (p *person) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if bytes.HasSuffix(text, []byte("[y/N] ")) {
		answer := "n"
		if p.asked++; p.asked <= len(p.answers) {
			answer = p.answers[p.asked-1]()
		}
		if _, err := io.WriteString(p.keyboard, answer+"\n"); err != nil {
			return 0, err
		}
	}
	return p.read.Write(text)
}

func yes() string { return "y" }
func no() string  { return "n" }

func yesAfter(change func()) func() string { return func() string { change(); return "y" } }

// stm has a terminal only if it is given answers, and must ask for each. It returns all that was written, and the error's text.
func (s user) stm(line string, answers ...func() string) (string, error) {
	s.t.Helper()
	root, p := newRootCommand(), &person{answers: answers}
	root.SetIn(strings.NewReader(""))
	if len(answers) > 0 {
		keyboard, terminal, err := pty.Open()
		s.Must(err)
		defer func() { s.Must(errors.Join(keyboard.Close(), terminal.Close())) }()
		p.keyboard = keyboard
		root.SetIn(terminal)
	}
	root.SetOut(p)
	root.SetErr(p)
	root.SetArgs(append(strings.Fields(line), "--kubeconfig", s.Kubeconfig))
	err := root.ExecuteContext(s.t.Context())
	if p.asked != len(answers) {
		s.t.Fatalf("stm %s has asked %d times, want %d: %v\n%s", line, p.asked, len(answers), err, &p.read)
	}
	return p.read.String(), err
}

// expect checks a result. An empty refusal stands for success.
func (s user) expect(refusal string, words ...string) func(string, error) {
	return func(out string, err error) {
		s.t.Helper()
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			s.t.Fatalf("got error %v, want %q\n%s", err, refusal, out)
		}
		for _, word := range words {
			if !strings.Contains(out, word) {
				s.t.Fatalf("%q is not in:\n%s", word, out)
			}
		}
	}
}

func (s user) exists(name string, want bool) {
	s.t.Helper()
	if got := s.Spec(name) != nil; got != want {
		s.t.Fatalf("schedule %s exists: %t, want %t", name, got, want)
	}
}

func TestQuestions(t *testing.T) {
	server := barecluster.Start(t)
	for name, test := range map[string]func(user){
		"a deletion that frees another schedule needs a yes": user.deleteFreeze,
		"a yes covers only what was shown":                   user.deleteAfterChange,
		"a change without an effect needs none":              user.scripts,
		"a schedule that resumes an update needs a yes":      user.addResumes,
		"a plan is shown again once it is out of date":       user.startAfterResume,
		"and so are the plans of a fleet":                    user.fleetAfterRequest,
	} {
		t.Run(name, func(t *testing.T) { test(user{server.Fresh(t), t}) })
	}
}

const (
	startsMinors = "The update to 2.15.0 would start right now, under schedule minors"
	addOpen      = "schedule add nightly --cron @daily --window 48h --allow-minor"
)

func (s user) deleteFreeze() {
	s.Schedule("audit", barecluster.Closed(), barecluster.Now())
	s.Schedule("minors", barecluster.Open)
	s.expect("pass --yes", startsMinors, "(audit) would no longer hold back schedule minors")(s.stm("schedule delete audit"))
	s.expect("not confirmed", startsMinors)(s.stm("schedule delete audit", no))
	s.exists("audit", true)
	s.Await("Idle")
	s.expect("", startsMinors, "Deleted schedule audit")(s.stm("schedule delete audit --yes"))
	s.Await("Blocked 2.15.0 minors")
}

func (s user) deleteAfterChange() {
	s.Schedule("audit", barecluster.Closed(), barecluster.Now())
	s.Schedule("minors", barecluster.Closed())
	opens := yesAfter(func() { s.ChangeSchedule("minors", `{"windowDuration":"24h"}`) })
	s.expect("not confirmed", "nothing was changed, as this is new", startsMinors)(s.stm("schedule delete audit", opens, no))
	s.exists("audit", true)
	s.expect("", "Deleted schedule audit")(s.stm("schedule delete audit", yes))
	s.Await("Blocked 2.15.0 minors")
}

func (s user) scripts() {
	s.Schedule("audit", barecluster.Closed(), barecluster.Now())
	s.expect("", "Added schedule nightly")(s.stm(addOpen))
	s.expect("", "Deleted schedule nightly")(s.stm("schedule delete nightly"))
	s.expect("", "Deleted schedule audit")(s.stm("schedule delete audit"))
	s.expect(`no schedule "audit"`)(s.stm("schedule delete audit"))

	s.t.Log("A person is asked before a schedule goes to work in its own window. A script is told.")
	const starts = "would start right now, under this schedule"
	s.expect("not confirmed", starts)(s.stm(addOpen, no))
	s.exists("nightly", false)
	s.expect("", starts, "Added schedule nightly")(s.stm(addOpen))
	s.Await("Blocked 2.15.0 nightly")
}

func (s user) context() string {
	config, err := clientcmd.LoadFromFile(s.Kubeconfig)
	s.Must(err)
	return config.CurrentContext
}

func (s user) addResumes() {
	s.Begun("nightly")
	s.Await("UpdatePaused 2.15.0 nightly")
	const resumes = "The paused update to 2.15.0 would go on right now"
	s.expect("pass --yes", resumes)(s.stm(addOpen))
	s.expect("pass --yes", s.context()+": "+resumes)(s.stm(addOpen + " --all-contexts"))
	s.expect("not confirmed", resumes)(s.stm(addOpen+" --all-contexts", no))
	s.exists("nightly", false)
	s.expect("", resumes)(s.stm(addOpen+" --all-contexts", yes))
	s.Await("Blocked 2.15.0 nightly")
	s.expect("", "nightly")(s.stm(addOpen + " --all-contexts"))
}

func (s user) startAfterResume() {
	s.ChangeUpdate(`{"paused":true}`)
	s.expect("not confirmed", "- Updates are not paused")(s.stm("update start 2.15.0", yesAfter(func() { s.ChangeUpdate(`{"paused":false}`) }), no))
	s.Await("Idle")
	s.ChangeUpdate(`{"paused":true}`)
	s.expect("", "is requested, but updates are paused")(s.stm("update start 2.15.0", yesAfter(func() { s.ChangeUpdate(`{"helmTimeout":"20m"}`) })))
	s.Await("UpdatePaused 2.15.0")
}

func (s user) fleetAfterRequest() {
	asks := yesAfter(func() {
		s.ChangeUpdate(`{"version":"2.14.2"}`)
		s.Await("Blocked 2.14.2")
	})
	s.expect("not confirmed", s.context()+": nothing was changed", "- Version 2.14.2 is requested")(s.stm("update start 2.15.0 --all-contexts", asks, no))
	s.Await("Blocked 2.14.2")
}
