package bundle

import "github.com/opencontainers/go-digest"

// Release is the signed description of one platform version. It names all of its content by digest.
// Readers ignore fields that they do not know, as an old updater must read the release that replaces it.
type Release struct {
	FormatVersion int    `json:"formatVersion"`
	Version       string `json:"version"`
	// Notes is Markdown.
	Notes      string      `json:"notes,omitempty"`
	Updater    *Updater    `json:"updater,omitempty"`
	Remove     []Removal   `json:"remove,omitempty"`
	NodeConfig *Service    `json:"nodeConfig,omitempty"`
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	Services   []Service   `json:"services,omitempty"`
	// Images holds the images found in the charts and those that the publisher added.
	Images []Image `json:"images,omitempty"`
	// Artifacts lists every image, chart and binary set, so that a reader can copy or
	// check a release whose other fields it does not know.
	Artifacts []Artifact `json:"artifacts,omitempty"`
}

// Artifact is a manifest or an index in a registry.
type Artifact struct {
	// Path is the repository below the registry prefix, such as "shturval/charts/ingress".
	Path string `json:"path"`
	// Tag is the artifact's own tag, if it has one. Only Digest identifies it.
	Tag       string        `json:"tag,omitempty"`
	MediaType string        `json:"mediaType"`
	Digest    digest.Digest `json:"digest"`
	Size      int64         `json:"size"`
}

// Image is a container image.
type Image struct {
	// Ref is the name that charts use for the image, in full: "docker.io/library/nginx:1.27".
	Ref string `json:"ref"`
	Artifact
}

// Chart is a packaged Helm chart.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Images holds the Ref of each image found in the chart.
	Images []string `json:"images,omitempty"`
	// Static holds those of Images that its crds folders name. As these are applied unchanged, the images keep their names.
	Static []string `json:"static,omitempty"`
	Artifact
}

// Updater is the version of the updater that a release installs.
type Updater struct {
	// Chart is nil where the release leaves the updater as it is. It has exactly one image.
	Chart *Chart `json:"chart,omitempty"`
	// MinVersion is the oldest updater that may run the stages after the first.
	MinVersion string `json:"minVersion,omitempty"`
}

// Removal names an outdated Helm release.
type Removal struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Chart is the name of the chart that it must be of. If it is empty, the release before this one tells.
	Chart string `json:"chart,omitempty"`
	// Successor names the service that takes its place. It is then removed only just before that is installed.
	Successor string `json:"successor,omitempty"`
}

// Service is a Helm release that belongs to the platform.
type Service struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Chart     Chart  `json:"chart"`
	// Replaces names the other charts from which the Helm release may be upgraded.
	Replaces []string `json:"replaces,omitempty"`
	// DependsOn names the services that must be up to date first.
	DependsOn []string `json:"dependsOn,omitempty"`
	// BeforeKubernetes moves the service to the NodeConfig stage.
	BeforeKubernetes bool `json:"beforeKubernetes,omitempty"`
	// Optional services are updated only where they are installed.
	Optional bool `json:"optional,omitempty"`
	// Images holds the Ref of each image that the service may start though its templates do not show it.
	Images []string `json:"images,omitempty"`
	// Unpinned services keep their image references as the chart writes them.
	Unpinned bool `json:"unpinned,omitempty"`
}

// Kubernetes is the Kubernetes version of a release, with all that kubeadm needs to install it.
type Kubernetes struct {
	// Version has no leading "v".
	Version string `json:"version"`
	// Programs maps a platform, such as "linux/amd64", to its kubeadm, kubelet and kubectl.
	Programs map[string]Artifact `json:"programs"`
	// Images holds kubeadm's images. Each Path is the component's bare name ("kube-apiserver",
	// "etcd", "coredns", "pause"), which is where kubeadm looks below a custom imageRepository.
	Images []Image `json:"images,omitempty"`
	// Host is nil where the release changes nothing else on the nodes.
	Host *Host `json:"host,omitempty"`
}
