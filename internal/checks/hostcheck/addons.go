package hostcheck

import (
	"context"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

// checkAddons names what kubeadm will be kept away from.
func (c *checker) checkAddons(ctx context.Context) {
	addons, err := addon.Observe(ctx, c.Client)
	if err != nil {
		c.found.general.Unread("kube-proxy and CoreDNS", err, v1.CheckKubeadmAddons, v1.CheckRemovedSettings)
	}
	for _, a := range addons {
		switch a.Treatment {
		case addon.LeftAlone:
			c.found.general.Note(v1.CheckKubeadmAddons, v1.ReasonAddonLeftAlone, a.Object, "kubeadm will neither create nor update it: "+a.Why)
		case addon.ImageOnly:
			c.found.general.Note(v1.CheckKubeadmAddons, v1.ReasonAddonImageOnly, a.Object, "it gets the new image, and nothing else: "+a.Why)
		}
		if a.Name == addon.KubeProxy && a.Treatment != addon.LeftAlone {
			c.checkProxySettings(ctx, a)
		}
	}
}
