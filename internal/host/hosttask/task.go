// Package hosttask is what the updater and its pod on a node agree on: the task, and the signs and files that it leaves.
package hosttask

import (
	_ "crypto/sha256" // digest.Parse accepts only the algorithms that are linked in.
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/spf13/pflag"
)

// Action is what a task does.
type Action string

const (
	// Prepare stages the binaries, pulls the images, and tries the binaries. ControlPlane and Kubelet begin with the first two.
	Prepare Action = "prepare"
	// Snapshot saves a snapshot of the node's etcd. Its pod's termination message is the JSON of a v1.EtcdSnapshot.
	Snapshot Action = "snapshot"
	// ControlPlane upgrades the node's static pods.
	ControlPlane Action = "control-plane"
	// Kubelet applies the host changes, updates the kubelet's configuration and the binaries, and restarts the kubelet.
	Kubelet Action = "kubelet"
)

// Actions lists them all.
var Actions = []Action{Prepare, Snapshot, ControlPlane, Kubelet}

// CredentialsVariable names the environment variable that holds the registry's Docker configuration.
const CredentialsVariable = "REGISTRY_DOCKER_CONFIG" //nolint:gosec // A name, not a secret.

// NotTried begins the message of a Prepare task that has succeeded without a part of its trial.
const NotTried = "Not tried: "

// RetriedAnnotation on a Node names an attempt that was run again from the host's shell. The updater then fetches its result anew.
const RetriedAnnotation = "update.shturval.dev/retried"

// SetUpAdvice is the remedy for a node that cannot pull.
const SetUpAdvice = "to point a node that has joined at the mirror, run stm install again"

// Task is one piece of work on one host. It travels as the arguments of the node pod.
type Task struct {
	Action Action
	// Attempt identifies this run. A pod that finds the same attempt on the host attaches to it.
	Attempt string
	Node    string
	// Version is the Kubernetes version, without a "v".
	Version string

	Repository   string
	PlainHTTP    bool
	CA           string
	ProgramsPath string
	Programs     digest.Digest
	Images       []Image

	// First makes a ControlPlane task move the cluster's configuration to Version, which the others follow.
	First                 bool
	PatchesDir            string
	IgnorePreflightErrors []string
	// SkipTrial keeps a Prepare task from trying the new binaries on the node's settings.
	SkipTrial bool `json:",omitempty"`

	// KeepKubelet leaves a Kubelet task only the host changes below. Their files lie in ProgramsPath.
	KeepKubelet bool
	Components  []Component
	// Release is the platform version that Script and Reboot belong to. Script is empty if there is none.
	Release string
	Script  digest.Digest
	Reboot  bool
}

// Component is a binary of the host, such as containerd, with those that come with it.
type Component struct {
	Name, Version string
	Files         digest.Digest
}

// Image is an image that kubeadm pulls by tag, with the digest that the release gives it.
type Image struct {
	Ref    string
	Digest digest.Digest
}

// Args returns the arguments that follow "updater host".
func (t Task) Args() []string {
	args := []string{string(t.Action)}
	add := func(flag, value string) {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	add("attempt", t.Attempt)
	add("version", t.Version)
	add("repository", t.Repository)
	add("ca", t.CA)
	add("programs", t.ProgramsPath+"@"+t.Programs.String())
	for _, image := range t.Images {
		add("image", image.Ref+"@"+image.Digest.String())
	}
	add("patches", t.PatchesDir)
	for _, check := range t.IgnorePreflightErrors {
		add("ignore-preflight-error", check)
	}
	add("node", t.Node)
	for _, c := range t.Components {
		add("component", c.Name+"="+c.Version+"@"+c.Files.String())
	}
	add("release", t.Release)
	add("script", t.Script.String())
	set := func(flag string, on bool) {
		if on {
			args = append(args, "--"+flag)
		}
	}
	set("plain-http", t.PlainHTTP)
	set("first", t.First)
	set("skip-trial", t.SkipTrial)
	set("keep-kubelet", t.KeepKubelet)
	set("reboot", t.Reboot)
	return args
}

// ParseTask is the reverse of Task.Args.
func ParseTask(args []string) (Task, error) {
	var (
		t                  Task
		programs           string
		images, components []string
	)
	flags := pflag.NewFlagSet("host", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&t.Attempt, "attempt", "", "")
	flags.StringVar(&t.Version, "version", "", "")
	flags.StringVar(&t.Repository, "repository", "", "")
	flags.StringVar(&t.CA, "ca", "", "")
	flags.StringVar(&programs, "programs", "", "")
	flags.StringArrayVar(&images, "image", nil, "")
	flags.StringVar(&t.PatchesDir, "patches", "", "")
	flags.StringArrayVar(&t.IgnorePreflightErrors, "ignore-preflight-error", nil, "")
	flags.BoolVar(&t.PlainHTTP, "plain-http", false, "")
	flags.BoolVar(&t.First, "first", false, "")
	flags.BoolVar(&t.SkipTrial, "skip-trial", false, "")
	flags.StringVar(&t.Node, "node", "", "")
	flags.StringArrayVar(&components, "component", nil, "")
	flags.StringVar(&t.Release, "release", "", "")
	flags.StringVar((*string)(&t.Script), "script", "", "")
	flags.BoolVar(&t.KeepKubelet, "keep-kubelet", false, "")
	flags.BoolVar(&t.Reboot, "reboot", false, "")
	if err := flags.Parse(args); err != nil {
		return Task{}, err
	}
	t.Action = Action(strings.Join(flags.Args(), " "))
	if !slices.Contains(Actions, t.Action) {
		return Task{}, fmt.Errorf("unknown action %q: want one of %q", t.Action, Actions)
	}
	if t.Attempt == "" || t.Version == "" || t.Repository == "" {
		return Task{}, errors.New("--attempt, --version and --repository are required")
	}
	err := errors.Join(t.parsePins(programs, images), t.parseHostPins(components))
	return t, err
}

func (t *Task) parseHostPins(components []string) error {
	for _, pin := range components {
		nameAndVersion, files, err := splitPin(pin)
		if err != nil {
			return fmt.Errorf("--component: %w", err)
		}
		name, version, _ := strings.Cut(nameAndVersion, "=")
		t.Components = append(t.Components, Component{Name: name, Version: version, Files: files})
	}
	if err := t.Script.Validate(); t.Script != "" && err != nil {
		return fmt.Errorf("--script: %w", err)
	}
	return nil
}

func (t *Task) parsePins(programs string, images []string) (err error) {
	if t.ProgramsPath, t.Programs, err = splitPin(programs); err != nil {
		return fmt.Errorf("--programs: %w", err)
	}
	for _, pin := range images {
		var image Image
		if image.Ref, image.Digest, err = splitPin(pin); err != nil {
			return fmt.Errorf("--image: %w", err)
		}
		t.Images = append(t.Images, image)
	}
	return nil
}

func splitPin(pin string) (string, digest.Digest, error) {
	name, text, _ := strings.Cut(pin, "@")
	d, err := digest.Parse(text)
	if err != nil {
		return "", "", fmt.Errorf("%q is not NAME@DIGEST: %w", pin, err)
	}
	return name, d, nil
}
