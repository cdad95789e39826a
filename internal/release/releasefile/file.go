// Package releasefile reads the release.yaml that a publisher writes, strictly.
package releasefile

// File is a release.yaml. Its paths are relative to the file's folder.
type File struct {
	APIVersion string      `yaml:"apiVersion"`
	Kind       string      `yaml:"kind"`
	Version    Version     `yaml:"version"`
	VersionMap string      `yaml:"versionMap"`
	Notes      string      `yaml:"notes"`
	Updater    *Updater    `yaml:"updater"`
	Remove     []Removal   `yaml:"remove"`
	NodeConfig *Service    `yaml:"nodeConfig"`
	Kubernetes *Kubernetes `yaml:"kubernetes"`
	Host       *Host       `yaml:"host"`
	Services   []Service   `yaml:"services"`
	Images     []Image     `yaml:"images"`
	// APIVersions are the APIs that charts find in the cluster, besides Kubernetes' own and those of the release's CRDs.
	// An entry is GROUP/VERSION or GROUP/VERSION/KIND.
	APIVersions []string `yaml:"apiVersions"`
}

// Updater is the updater that the release installs or needs.
type Updater struct {
	Chart      string  `yaml:"chart"`
	MinVersion Version `yaml:"minVersion"`
}

// Removal is a Helm release to uninstall.
type Removal struct {
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace"`
	// Chart is the name of its chart, and Successor that of the service which takes its place.
	Chart     string `yaml:"chart"`
	Successor string `yaml:"successor"`
}

// Service is a Helm release to install or upgrade.
type Service struct {
	Name             string   `yaml:"name"`
	Namespace        string   `yaml:"namespace"`
	Chart            string   `yaml:"chart"`
	Values           Values   `yaml:"values"`
	ImageValues      []string `yaml:"imageValues"`
	DependsOn        []string `yaml:"dependsOn"`
	BeforeKubernetes bool     `yaml:"beforeKubernetes"`
	Optional         bool     `yaml:"optional"`
	// Replaces names the other charts from which the Helm release may be upgraded.
	Replaces Names `yaml:"replaces"`
	// Images are those that the service starts and its chart does not show.
	Images []Image `yaml:"images"`
	// ImageList is the path or the https:// URL of a file with more of them, one on each line.
	ImageList string `yaml:"imageList"`
	// PinImages is false if the chart's image references must stay as they are. Nil means true.
	PinImages *bool `yaml:"pinImages"`
}

// Kubernetes is what kubeadm needs.
type Kubernetes struct {
	Version Version `yaml:"version"`
	// Programs maps a platform to a folder, or to the https:// URL of one. Parse fills in the official downloads.
	Programs map[string]string `yaml:"programs"`
	Images   []Image           `yaml:"images"`
	// Platforms are those whose official binaries are wanted, where Programs is empty.
	Platforms []string `yaml:"platforms"`
	// These are kubeadm's settings of the same meaning. They say where its images are fetched from.
	ImageRepository     string `yaml:"imageRepository"`
	DNSImageRepository  string `yaml:"dnsImageRepository"`
	EtcdImageRepository string `yaml:"etcdImageRepository"`
}

// Image adds an image, or says where one comes from or goes. Parse normalises Ref.
type Image struct {
	Ref  string `yaml:"ref"`
	From string `yaml:"from"`
	As   string `yaml:"as"`
	// For names the service, or ForKubernetes, whose present version alone needs the image. A build ignores it.
	For string `yaml:"for"`
	// Next says what "stm release next" does with the entry: keep, drop or another reference. A build ignores it.
	Next string `yaml:"next"`
}
