package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

// adminConfig is what kubeadm acts with on a control plane.
const adminConfig = "/etc/kubernetes/admin.conf"

// isControlPlane goes by kubeadm's own rule.
func isControlPlane() bool {
	_, err := os.Stat(manifest("kube-apiserver"))
	return !errors.Is(err, fs.ErrNotExist)
}

// asAdmin makes a request with kubeadm's kubeconfig, and repeats it as retryAPI does.
func asAdmin(ctx context.Context, request func(kubernetes.Interface) error) error {
	config, err := clientcmd.BuildConfigFromFlags("", adminConfig)
	if err != nil {
		return err
	}
	config.Timeout = 10 * time.Second
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return retryAPI(ctx, func() error { return request(client) })
}

// observeAddons returns none on a worker, where kubeadm does not touch them.
func (h machine) observeAddons(ctx context.Context) (addons []addon.Addon, err error) {
	if !isControlPlane() {
		return nil, nil
	}
	err = asAdmin(ctx, func(c kubernetes.Interface) (err error) {
		addons, err = addon.Observe(ctx, c)
		return err
	})
	for _, a := range addons {
		if a.Treatment != addon.ByKubeadm {
			fmt.Fprintf(h.Log, "kubeadm is kept away from %s: %s\n", a.Object, a.Why)
		}
	}
	return addons, err
}

// spare returns the phases and the checks of kubeadm's that concern add-ons which are not its own.
func spare(t hosttask.Task, addons []addon.Addon) (phases, checks []string) {
	lacksImage := false
	for _, a := range addons {
		if a.Treatment == addon.ByKubeadm {
			continue
		}
		phases = append(phases, "addon/"+a.Name)
		if a.Name == addon.CoreDNS {
			checks = append(checks, "CoreDNSUnsupportedPlugins", "CoreDNSMigration")
		}
		lacksImage = lacksImage || !a.Disabled && imageOf(t, a.Name) == ""
	}
	// kubeadm pulls even for a phase that it skips.
	if lacksImage {
		checks = append(checks, "ImagePull")
	}
	return phases, checks
}

func finishAddons(ctx context.Context, t hosttask.Task, addons []addon.Addon) error {
	image := imageOf(t, addon.KubeProxy)
	if image == "" || !slices.ContainsFunc(addons, func(a addon.Addon) bool { return a.Name == addon.KubeProxy && a.Treatment == addon.ImageOnly }) {
		return nil
	}
	if err := asAdmin(ctx, func(c kubernetes.Interface) error { return addon.SetProxyImage(ctx, c, image) }); err != nil {
		return fmt.Errorf("set the image of kube-proxy: %w", err)
	}
	return nil
}

// componentOf returns the bare name, such as "etcd", and the tag.
func componentOf(i hosttask.Image) (name, tag string) {
	name, tag, _ = strings.Cut(path.Base(i.Ref), ":")
	return name, tag
}

// imageOf returns the reference of a component's image, or "" if the task has none.
func imageOf(t hosttask.Task, component string) string {
	for _, image := range t.Images {
		if name, _ := componentOf(image); name == component {
			return image.Ref
		}
	}
	return ""
}
