package hosttask

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"pgregory.net/rapid"
)

func drawTask(t *rapid.T) Task {
	// These mean something to a flag parser or a shell.
	text := rapid.OneOf(rapid.StringN(1, -1, -1), rapid.SampledFrom([]string{"--first", "-", "a,b", `"a`, "a=b", " a\nb ", "$(A)", "a@b"}))
	optional, name := rapid.OneOf(rapid.Just(""), text), rapid.StringMatching(`[a-z0-9.:/_-]+`)
	pin := rapid.Map(rapid.String(), digest.FromString)
	task := Task{
		Action:  rapid.SampledFrom(Actions).Draw(t, "action"),
		Attempt: text.Draw(t, "attempt"), Version: text.Draw(t, "version"), Repository: text.Draw(t, "repository"),
		PlainHTTP: rapid.Bool().Draw(t, "plain"), CA: optional.Draw(t, "ca"), ProgramsPath: name.Draw(t, "path"), Programs: pin.Draw(t, "programs"),
		First: rapid.Bool().Draw(t, "first"), PatchesDir: optional.Draw(t, "patches"), SkipTrial: rapid.Bool().Draw(t, "skip"),
		Node: optional.Draw(t, "node"), KeepKubelet: rapid.Bool().Draw(t, "keep"), Reboot: rapid.Bool().Draw(t, "reboot"),
		Release: optional.Draw(t, "release"), Script: rapid.OneOf(rapid.Just(digest.Digest("")), pin).Draw(t, "script"),
	}
	for range rapid.IntRange(0, 3).Draw(t, "items") {
		task.Images = append(task.Images, Image{Ref: name.Draw(t, "ref"), Digest: pin.Draw(t, "digest")})
		task.Components = append(task.Components, Component{Name: name.Draw(t, "component"), Version: name.Draw(t, "its version"), Files: pin.Draw(t, "files")})
		task.IgnorePreflightErrors = append(task.IgnorePreflightErrors, text.Draw(t, "check"))
	}
	return task
}

func TestATaskSurvivesItsArguments(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawTask(t)
		if got, err := ParseTask(want.Args()); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("ParseTask(%q) = %+v, %v; want %+v", want.Args(), got, err, want)
		}
	})
}

func TestParseTaskRefuses(t *testing.T) {
	valid := Task{Action: Kubelet, Attempt: "1", Version: "1.34.3", Repository: "mirror", ProgramsPath: "programs", Programs: digest.FromString("")}.Args()
	// The binaries' digest becomes the name of a folder on the host.
	for extra, want := range map[string]string{
		"prepare":                   "unknown action",
		"--force":                   "unknown flag",
		"--attempt=":                "required",
		"--image=mirror/pause:3.10": "--image",
		"--script=sha256:../..":     "--script",
		"--component=runc=1.3.0@..": "--component",
		"--programs=p@sha256:../..": "--programs",
	} {
		if _, err := ParseTask(slices.Concat(valid, []string{extra})); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got error %v, want %q", extra, err, want)
		}
	}
}
