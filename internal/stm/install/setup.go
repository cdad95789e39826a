package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
)

const settingsKey = "settings"

// ErrByHand marks a failure after which a person has to set a node up, as Plan.ByHand describes.
var ErrByHand = errors.New("the node has to be set up by hand")

type byHandError struct{ error }

func (e byHandError) Is(target error) bool { return target == ErrByHand }

func (p *Plan) setUp(ctx context.Context, n *Node) error {
	message, err := p.runSetUp(ctx, n)
	if stuck, ok := errors.AsType[stuckError](err); ok && stuck.pull {
		p.say("  %s: cannot pull from the mirror yet, so its ctr fetches the updater's image", n.Name)
		if err := p.fetch(ctx, n); err != nil {
			return byHandError{fmt.Errorf("fetch the updater's image with the host's ctr: %w", err)}
		}
		message, err = p.runSetUp(ctx, n)
	}
	if errors.As(err, &stuckError{}) {
		return byHandError{err}
	} else if err != nil {
		return err
	}
	n.SetUp = &nodeconfig.Result{}
	if err := json.Unmarshal([]byte(message), n.SetUp); err != nil {
		return fmt.Errorf("read the pod's result %q: %w", message, err)
	}
	switch {
	case p.settings.DropLogin && !n.SetUp.NoLogin:
		return errors.New("the updater of this release cannot take a login off a node; update to a release with updater 0.2.0 or later first")
	case n.SetUp.Restarted:
		p.say("  %s: set up, and containerd restarted", n.Name)
	case n.SetUp.Changed > 0:
		p.say("  %s: set up, with no need to restart containerd", n.Name)
	default:
		p.say("  %s: was set up already", n.Name)
	}
	return nil
}

func (p *Plan) runSetUp(ctx context.Context, n *Node) (string, error) {
	settings, err := json.Marshal(p.settings)
	if err != nil {
		return "", err
	}
	pod := newPrivilegedPod(nodepod.InstallSetUp, n.Name, corev1.Container{Image: p.image, ImagePullPolicy: corev1.PullIfNotPresent, Args: []string{nodeconfig.Command}})
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: nodeconfig.SettingsVariable, ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: pod.Name}, Key: settingsKey},
	}}}
	// After an interrupt, the pod finishes its work or takes it back.
	pod.Spec.TerminationGracePeriodSeconds = new(int64(podTimeout.Seconds()))
	if name := p.secretName(); name != "" {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: name}}
	}
	return p.run(ctx, pod, map[string]string{settingsKey: string(settings)})
}

// prove pulls as static pods and services do.
func (p *Plan) prove(ctx context.Context, n *Node) error {
	pod := newPod(nodepod.InstallProve, n.Name, corev1.Container{Image: p.image, ImagePullPolicy: corev1.PullAlways, Args: []string{"--version"}})
	if _, err := p.run(ctx, pod, nil); errors.As(err, &stuckError{}) {
		return byHandError{fmt.Errorf("cannot pull from the mirror without a pull Secret: %w", err)}
	} else if err != nil {
		return err
	}
	n.Pulls = true
	return nil
}
