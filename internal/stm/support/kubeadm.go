package support

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// clusterConfiguration has the fields of kubeadm's that go into the archive.
type clusterConfiguration struct {
	APIVersion           string          `json:"apiVersion"`
	KubernetesVersion    string          `json:"kubernetesVersion"`
	ClusterName          string          `json:"clusterName,omitempty"`
	ControlPlaneEndpoint string          `json:"controlPlaneEndpoint,omitempty"`
	ImageRepository      string          `json:"imageRepository,omitempty"`
	CertificatesDir      string          `json:"certificatesDir,omitempty"`
	FeatureGates         map[string]bool `json:"featureGates,omitempty"`
	Networking           struct {
		DNSDomain     string `json:"dnsDomain,omitempty"`
		PodSubnet     string `json:"podSubnet,omitempty"`
		ServiceSubnet string `json:"serviceSubnet,omitempty"`
	} `json:"networking,omitzero"`
	APIServer         component `json:"apiServer,omitzero"`
	ControllerManager component `json:"controllerManager,omitzero"`
	Scheduler         component `json:"scheduler,omitzero"`
	DNS               component `json:"dns,omitzero"`
	Proxy             component `json:"proxy,omitzero"`
	Etcd              struct {
		Local    *component `json:"local,omitempty"`
		External *struct {
			Endpoints []string `json:"endpoints"`
		} `json:"external,omitempty"`
	} `json:"etcd,omitzero"`
}

type component struct {
	Disabled        bool      `json:"disabled,omitempty"`
	ImageRepository string    `json:"imageRepository,omitempty"`
	ImageTag        string    `json:"imageTag,omitempty"`
	DataDir         string    `json:"dataDir,omitempty"`
	CertSANs        []string  `json:"certSANs,omitempty"`
	ExtraArgs       extraArgs `json:"extraArgs,omitempty"`
	ExtraEnvs       []struct {
		Name string `json:"name"`
	} `json:"extraEnvs,omitempty"`
	ExtraVolumes []struct {
		HostPath  string `json:"hostPath"`
		MountPath string `json:"mountPath"`
	} `json:"extraVolumes,omitempty"`
}

// extraArgs drops the values that may be secret as it is read.
type extraArgs map[string]string

// UnmarshalJSON takes the list of v1beta4, or the mapping of v1beta3.
func (e *extraArgs) UnmarshalJSON(data []byte) error {
	var list []struct{ Name, Value string }
	args := map[string]string{}
	if json.Unmarshal(data, &list) != nil {
		if err := json.Unmarshal(data, &args); err != nil {
			return err
		}
	}
	for _, arg := range list {
		args[arg.Name] = arg.Value
	}
	for name, value := range args {
		args[name] = flagValue(name, value)
	}
	*e = args
	return nil
}

// kubeletConfiguration has the settings that most often trouble an update.
type kubeletConfiguration struct {
	CgroupDriver             string            `json:"cgroupDriver,omitempty"`
	ContainerRuntimeEndpoint string            `json:"containerRuntimeEndpoint,omitempty"`
	ClusterDNS               []string          `json:"clusterDNS,omitempty"`
	EvictionHard             map[string]string `json:"evictionHard,omitempty"`
	FailCgroupV1             *bool             `json:"failCgroupV1,omitempty"`
	FailSwapOn               *bool             `json:"failSwapOn,omitempty"`
	FeatureGates             map[string]bool   `json:"featureGates,omitempty"`
	MaxPods                  int               `json:"maxPods,omitempty"`
	RotateCertificates       bool              `json:"rotateCertificates,omitempty"`
	ServerTLSBootstrap       bool              `json:"serverTLSBootstrap,omitempty"`
	StaticPodPath            string            `json:"staticPodPath,omitempty"`
}

// configPart reads a key of a ConfigMap, and keeps the fields that T has.
func configPart[T any](c collector, configMap, key string) func(context.Context) {
	return func(ctx context.Context) {
		var stored corev1.ConfigMap
		var config T
		name := configMap + ".yaml"
		if err := c.cluster.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: configMap}, &stored); err != nil {
			c.gap(name, err)
		} else if stored.Data[key] == "" || yaml.Unmarshal([]byte(stored.Data[key]), &config) != nil {
			// The parser's message can quote a value.
			c.gap(name, fmt.Errorf("the ConfigMap has no valid %s", key))
		} else {
			c.addYAML(name, config)
		}
	}
}
