package binaries

import (
	"fmt"
	"strings"
)

const (
	etcdVersion       = "3.4.16"
	helmVersion       = "4.2.0"
	cosignVersion     = "3.0.4"
	craneVersion      = "0.21.6"
	prometheusVersion = "2.42.0"
)

// source says where the binaries of one project are published.
type source struct {
	name, version string
	// packages are conda-forge's.
	packages []string
	// debian is the package of Debian 12, for a binary that conda-forge lacks.
	debian string
	// compiled marks a Kubernetes that is built from its Go module.
	compiled  bool
	downloads []download
}

// download is one binary in a project's own release.
type download struct {
	binary string
	url    string
	// checksums is the URL of the SHA-256 sum, alone or in the format of sha256sum.
	checksums string
	// member is the binary's path in the file, if that is a .tar.gz.
	member string
}

func kubernetes(version, arch string) source {
	s := source{name: "kubernetes", version: version, packages: []string{"kubernetes-server", "kubernetes-client"}, compiled: isCompiled(version)}
	for _, binary := range []string{
		"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubeadm", "kubelet", "kubectl",
	} {
		url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/linux/%s/%s", version, arch, binary)
		s.downloads = append(s.downloads, download{binary: binary, url: url, checksums: url + ".sha256"})
	}
	return s
}

func tool(name, arch string) (source, error) {
	one := func(version, condaPackage, url, checksums, member string) (source, error) {
		return source{name: name, version: version, packages: []string{condaPackage}, downloads: []download{{name, url, checksums, member}}}, nil
	}
	switch name {
	case "etcd":
		release, folder := github("etcd-io/etcd", etcdVersion), "etcd-v"+etcdVersion+"-linux-"+arch
		return one(etcdVersion, "etcd", release+folder+".tar.gz", release+"SHA256SUMS", folder+"/etcd")
	case "helm":
		url := "https://get.helm.sh/helm-v" + helmVersion + "-linux-" + arch + ".tar.gz"
		return one(helmVersion, "kubernetes-helm", url, url+".sha256sum", "linux-"+arch+"/helm")
	case "cosign":
		release := github("sigstore/cosign", cosignVersion)
		return one(cosignVersion, "cosign", release+"cosign-linux-"+arch, release+"cosign_checksums.txt", "")
	case "crane":
		release := github("google/go-containerregistry", craneVersion)
		file := "go-containerregistry_Linux_" + strings.Replace(arch, "amd64", "x86_64", 1) + ".tar.gz"
		return one(craneVersion, "crane", release+file, release+"checksums.txt", "crane")
	case "promtool":
		release, folder := github("prometheus/prometheus", prometheusVersion), "prometheus-"+prometheusVersion+".linux-"+arch
		downloads := []download{{name, release + folder + ".tar.gz", release + "sha256sums.txt", folder + "/promtool"}}
		return source{name: name, version: prometheusVersion, debian: "prometheus", downloads: downloads}, nil
	}
	return source{}, fmt.Errorf("unknown tool %q: want etcd, helm, cosign, crane or promtool", name)
}

func github(repository, version string) string {
	return "https://github.com/" + repository + "/releases/download/v" + version + "/"
}
