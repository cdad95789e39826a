package sandbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shturval-updater/shturval-updater/test/samples"
)

const (
	// PullSecret names the Secret that the channel gets when the mirror has a password.
	PullSecret = "mirror"

	namespace    = "shturval-update-system"
	startTimeout = 3 * time.Minute
)

// awaitControllers returns once the controller manager has made the cluster fit for pods.
func (s *Sandbox) awaitControllers(ctx context.Context) error {
	starting := func(node corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		nodes, err := s.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		_, noAccount := s.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err == nil && noAccount == nil && !slices.ContainsFunc(nodes.Items, starting), err
	})
	if err != nil {
		return fmt.Errorf("wait for the controller manager: %w", err)
	}
	return nil
}

func (s *Sandbox) install(ctx context.Context) error {
	args := []string{"--set", "update.nodes.soak=1s"}
	if s.opts.Mirror.TLS {
		args = append(args, "--set-file", "channel.caBundle="+s.path(mirrorCAFile))
	} else {
		args = append(args, "--set", "channel.plainHTTP=true", "--plain-http")
	}
	if s.opts.Mirror.Username != "" {
		args = append(args, "--set", "channel.pullSecret="+PullSecret)
		if err := s.createPullSecret(ctx); err != nil {
			return err
		}
	}
	helm := func(ctx context.Context, args ...string) error {
		_, err := s.Run(ctx, "helm", append(args, s.caFlags()...)...)
		return err
	}
	if err := samples.Install(ctx, helm, s.Mirror, s.Samples, s.opts.Version, append(args, s.opts.UpdaterArgs...)...); err != nil {
		return err
	}
	if err := s.awaitUpdater(ctx); err != nil {
		return err
	}
	// Helm may have cached the API's kinds before the last CRD was served. kubectl shares that cache,
	// and does not renew it for a short name in "create role". Listing the kinds renews it.
	_, err := s.Run(ctx, "kubectl", "api-resources")
	return err
}

func (s *Sandbox) createPullSecret(ctx context.Context) error {
	if _, err := s.Run(ctx, "kubectl", "create", "namespace", namespace); err != nil {
		return err
	}
	_, err := s.Run(ctx, "kubectl", "--namespace", namespace, "create", "secret", "docker-registry", PullSecret,
		"--from-file", corev1.DockerConfigJsonKey+"="+s.path(dockerConfigFile))
	return err
}

// awaitUpdater returns once the updater is ready and has made its objects from the chart's values.
func (s *Sandbox) awaitUpdater(ctx context.Context) error {
	for _, goal := range [][]string{
		{"deployment/shturval-update", "--for=condition=Available"},
		{"ShturvalUpdateChannel/shturval-update", "--for=create"},
		{"ShturvalUpdate/shturval-update", "--for=create"},
	} {
		args := append([]string{"wait", "--namespace", namespace, "--timeout", startTimeout.String()}, goal...)
		if _, err := s.Run(ctx, "kubectl", args...); err != nil {
			return err
		}
	}
	return nil
}
