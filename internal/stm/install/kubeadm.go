package install

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

const (
	clusterKey = "ClusterConfiguration"
	upstream   = "registry.k8s.io"
)

var kubeadmConfig = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: kubeadm.ConfigName}

// Edit is a change to kubeadm's ClusterConfiguration.
type Edit struct {
	Field string `json:"field"`
	// From is empty for a field that was not set.
	From string `json:"from,omitempty"`
	To   string `json:"to"`
}

// kubeadmEdits sends kubeadm to the mirror. An image whose tag the administrator has pinned is not the
// release's, so it stays where it comes from now.
func kubeadmEdits(c kubeadm.Config, mirror string) []Edit {
	edits := []Edit{}
	set := func(field, from, to string) {
		if strings.TrimSuffix(from, "/") != to {
			edits = append(edits, Edit{field, from, to})
		}
	}
	set("imageRepository", c.ImageRepository, mirror)
	moves, former := len(edits) > 0, cmp.Or(c.ImageRepository, upstream)
	switch dns := c.DNS; {
	case dns.Disabled:
	case dns.ImageTag == "" && (moves || dns.ImageRepository != ""):
		set("dns.imageRepository", dns.ImageRepository, mirror)
	case dns.ImageRepository == "" && moves && former == upstream:
		set("dns.imageRepository", "", upstream+"/coredns")
	case dns.ImageRepository == "" && moves:
		set("dns.imageRepository", "", former)
	}
	switch etcd := c.Etcd.Local; {
	case c.Etcd.External != nil:
	case etcd.ImageTag == "" && etcd.ImageRepository != "":
		set("etcd.local.imageRepository", etcd.ImageRepository, mirror)
	case etcd.ImageTag != "" && etcd.ImageRepository == "" && moves:
		set("etcd.local.imageRepository", "", former)
	}
	return edits
}

// editKubeadm keeps the fields that we do not know.
func editKubeadm(text string, edits []Edit) (string, error) {
	var config map[string]any
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return "", err
	}
	for _, edit := range edits {
		keys := strings.Split(edit.Field, ".")
		field := map[string]any{keys[len(keys)-1]: edit.To}
		for i := len(keys) - 2; i >= 0; i-- {
			field = map[string]any{keys[i]: field}
		}
		config = loader.MergeMaps(config, field)
	}
	edited, err := yaml.Marshal(config)
	return string(edited), err
}

func (p *Plan) planKubeadm(ctx context.Context) error {
	// The mirror holds none of kubeadm's images for a release that leaves Kubernetes alone.
	if p.opts.SkipNodes || p.release.Kubernetes == nil {
		return nil
	}
	config, err := kubeadm.ReadConfig(ctx, p.cluster)
	if err == nil {
		p.Kubeadm = kubeadmEdits(config, p.Mirror)
	}
	return err
}

func (p *Plan) applyKubeadm(ctx context.Context) error {
	if len(p.Kubeadm) == 0 {
		return nil
	}
	p.say("Pointing kubeadm at the mirror")
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		cm := &corev1.ConfigMap{}
		if err := p.cluster.Get(ctx, kubeadmConfig, cm); err != nil {
			return err
		}
		if cm.Data[clusterKey], err = editKubeadm(cm.Data[clusterKey], p.Kubeadm); err != nil {
			return err
		}
		return p.cluster.Update(ctx, cm)
	})
	if err != nil {
		return fmt.Errorf("change ConfigMap %s: %w", kubeadmConfig, err)
	}
	return nil
}
