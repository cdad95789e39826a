package samples

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Greeting is the value that the administrator gives web. It shows as GREETING in web's environment,
// beside THEME, whose default goes from "light" to "dark" in 2.15.
const Greeting = "set by the administrator"

// Helm runs the helm command against a cluster. It is called from several goroutines at once.
type Helm = func(ctx context.Context, args ...string) error

// Install does what an administrator did on a version before 2.15, whose bundle must be in the mirror: it installs the
// services, waits for them, and adopts the cluster. If extraUpdaterArgs has --plain-http, so do the
// services. Flags for a CA or a login are for run to add.
func Install(ctx context.Context, run Helm, mirror string, set *Set, version string, extraUpdaterArgs ...string) error {
	group, together := errgroup.WithContext(ctx)
	install := func(ctx context.Context, name, chart, namespace string, args ...string) error {
		return run(ctx, append([]string{
			"install", name, "oci://" + mirror + "/shturval/charts/" + chart,
			"--version", version, "--namespace", namespace, "--create-namespace",
		}, args...)...)
	}
	service := func(name, chart, namespace string, args ...string) error {
		if slices.Contains(extraUpdaterArgs, "--plain-http") {
			args = append(args, "--plain-http")
		}
		return install(together, name, chart, namespace, append(args, "--set", "registry="+mirror, "--wait")...)
	}
	group.Go(func() error { return service("shturval-node-config", "node-config", "kube-system") })
	group.Go(func() error { return service("legacy-logs", "legacy-logs", "logging") })
	group.Go(func() error {
		if err := service("widgets", "widgets", "widgets"); err != nil {
			return err
		}
		return service("web", "web", "web", "--set", "greeting="+Greeting)
	})
	// The updater's first health check would report a service that is still to come.
	if err := group.Wait(); err != nil {
		return err
	}
	return install(ctx, "shturval-update", "shturval-update", "shturval-update-system", append([]string{
		"--set", "platformVersion=" + version,
		"--set", "channel.repository=" + mirror,
		"--set-file", "channel.publicKey=" + set.PublicKey,
	}, extraUpdaterArgs...)...)
}
