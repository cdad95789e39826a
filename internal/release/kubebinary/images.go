package kubebinary

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

const (
	imagesPackage    = "k8s.io/kubernetes/cmd/kubeadm/app/images."
	constantsPackage = "k8s.io/kubernetes/cmd/kubeadm/app/constants."
	officialRegistry = "registry.k8s.io/"
)

// VersionedImages are those that kubeadm pulls with the Kubernetes version as their tag.
var VersionedImages = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"}

var (
	// imageFunctions are all that kubeadm has for naming one image.
	imageFunctions = []string{"GetGenericImage", "GetKubernetesImage", "GetDNSImage", "GetEtcdImage", "GetPauseImage"}

	dnsTag   = regexp.MustCompile(`^v\d+\.\d+\.\d+$`)
	pauseTag = regexp.MustCompile(`^\d+\.\d+(\.\d+)?$`)
	etcdTag  = regexp.MustCompile(`^\d+\.\d+\.\d+-\d$`)
	bareName = regexp.MustCompile(`^[a-z][a-z0-9-]+$`)
)

// How many instructions may lie between a string's address and its length. A tag of CoreDNS or pause is still a tag with
// a digit more or less, so only a length close by counts. One of etcd has a definite end.
const (
	closeBy  = 4
	anywhere = 1 << 20
)

// Images returns what "kubeadm config images list" prints, without running kubeadm. It reads the tags from the
// constants that kubeadm's own functions use, so it needs no table of versions. Anything unexpected is an error.
func Images(kubeadm, version string) ([]string, error) {
	p, err := openCode(kubeadm, imagesPackage, constantsPackage+"init", constantsPackage+"map.init")
	if err != nil {
		return nil, err
	}
	list := p.constants(imagesPackage+"GetControlPlaneImages", imagesPackage+"GetPauseImage")
	if err := checkComponents(p, list); err != nil {
		return nil, err
	}
	dns, dnsErr := only("CoreDNS", p.constants(imagesPackage+"GetDNSImage", imagesPackage+"GetDNSImageTag").matching(dnsTag, closeBy))
	pause, pauseErr := only("pause", list.matching(pauseTag, closeBy))
	etcd, etcdErr := etcdVersion(p)
	if err := errors.Join(dnsErr, pauseErr, etcdErr); err != nil {
		return nil, err
	}
	var refs []string
	for _, name := range VersionedImages {
		refs = append(refs, officialRegistry+name+":v"+version)
	}
	return append(refs, officialRegistry+"coredns/coredns:"+dns, officialRegistry+"pause:"+pause, officialRegistry+"etcd:"+etcd), nil
}

// checkComponents notices a kubeadm that has gained or lost an image.
func checkComponents(p *code, list constants) error {
	for name := range p.functions {
		if name, ok := strings.CutPrefix(name, imagesPackage); ok && strings.HasSuffix(name, "Image") && !slices.Contains(imageFunctions, name) {
			return fmt.Errorf("it has an image that this stm does not know (%s)", name)
		}
	}
	lacks := func(name string) bool { return list.starting(name) == 0 }
	foreign := func(name string) bool { return name != "pause" }
	if slices.ContainsFunc(VersionedImages, lacks) || list.starting("kube-") != len(VersionedImages) || slices.ContainsFunc(list.whole(bareName), foreign) {
		return errors.New("its list of components is not the one that this stm knows")
	}
	return nil
}

// etcdVersion reads kubeadm's default. kubeadm prefers its table of versions, which gives its own minor the newest.
func etcdVersion(p *code) (string, error) {
	tag, err := only("etcd", p.constants(imagesPackage+"GetEtcdImageTag", imagesPackage+"GetEtcdImage").matching(etcdTag, anywhere))
	if err != nil {
		return "", err
	}
	table := p.constants(constantsPackage+"init", constantsPackage+"map.init.0").matching(etcdTag, anywhere)
	newer := func(other string) bool {
		a, errA := semver.NewVersion(other)
		b, errB := semver.NewVersion(tag)
		return errA != nil || errB != nil || a.GreaterThan(b)
	}
	if !slices.Contains(table, tag) || slices.ContainsFunc(table, newer) {
		return "", fmt.Errorf("its default version of etcd, %s, is not the newest of those that it supports, %v", tag, table)
	}
	return tag, nil
}

func only(component string, tags []string) (string, error) {
	if len(tags) != 1 {
		return "", fmt.Errorf("it has %d tags for %s %v instead of one", len(tags), component, tags)
	}
	return tags[0], nil
}
