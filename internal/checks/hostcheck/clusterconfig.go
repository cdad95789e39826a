package hostcheck

import (
	"cmp"
	"context"
	"encoding/json"
	"path"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
)

const defaultFlexVolumeDir = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec"

// clusterConfig is the part of kubeadm's ClusterConfiguration, v1beta3 or v1beta4, that shapes the static pods.
type clusterConfig struct {
	APIVersion      string          `json:"apiVersion"`
	ClusterName     string          `json:"clusterName"`
	CertificatesDir string          `json:"certificatesDir"`
	FeatureGates    map[string]bool `json:"featureGates"`
	Networking      struct {
		DNSDomain     string `json:"dnsDomain"`
		ServiceSubnet string `json:"serviceSubnet"`
		PodSubnet     string `json:"podSubnet"`
	} `json:"networking"`
	APIServer         extras `json:"apiServer"`
	ControllerManager extras `json:"controllerManager"`
	Scheduler         extras `json:"scheduler"`
	Etcd              struct {
		Local struct {
			extras
			DataDir  string `json:"dataDir"`
			ImageTag string `json:"imageTag"`
		} `json:"local"`
		External *struct {
			Endpoints []string `json:"endpoints"`
			CAFile    string   `json:"caFile"`
			CertFile  string   `json:"certFile"`
			KeyFile   string   `json:"keyFile"`
		} `json:"external"`
	} `json:"etcd"`
}

// extras is what the administrator has kubeadm add to a component.
type extras struct {
	Args    flags           `json:"extraArgs"`
	Volumes []mount         `json:"extraVolumes"`
	Envs    []corev1.EnvVar `json:"extraEnvs"`
}

type mount struct {
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
}

func (m mount) clean() mount { return mount{path.Clean(m.HostPath), path.Clean(m.MountPath)} }

// flags has values by the name of a flag, without dashes.
type flags map[string][]string

// UnmarshalJSON reads the map of v1beta3 and the list of v1beta4.
func (f *flags) UnmarshalJSON(text []byte) error {
	*f = flags{}
	var byName map[string]string
	if json.Unmarshal(text, &byName) == nil {
		for name, value := range byName {
			(*f)[name] = []string{value}
		}
		return nil
	}
	var list []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	err := json.Unmarshal(text, &list)
	for _, arg := range list {
		(*f)[arg.Name] = append((*f)[arg.Name], arg.Value)
	}
	return err
}

func (c *clusterConfig) pki(file string) string {
	return path.Join(cmp.Or(c.CertificatesDir, "/etc/kubernetes/pki"), file)
}

// flexVolumeDir is mounted into the controller manager up to kubeadm 1.35.
func (c *clusterConfig) flexVolumeDir() string {
	dirs := append([]string{defaultFlexVolumeDir}, c.ControllerManager.Args["flex-volume-plugin-dir"]...)
	return path.Clean(dirs[len(dirs)-1])
}

func (c *clusterConfig) serviceSubnet() string {
	return cmp.Or(c.Networking.ServiceSubnet, "10.96.0.0/12")
}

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
