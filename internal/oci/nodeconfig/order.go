package nodeconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// dialTimeout cuts short the wait for a host behind a firewall that drops packets, and still lets a resolver fall
// back on its second server. A containerd that does not know the setting waits 30 seconds.
const dialTimeout = "6s"

// fixedTags is a registry whose tags never move, so the mirror is asked first. kubeadm pulls by tag, and must get the release's very image.
const fixedTags = "registry.k8s.io"

// RedirectEntries returns what follows the administrator's settings, which may be nil, in a registry's hosts.toml.
// containerd takes the hosts in their order, for a tag only those that may resolve, and goes on after a failure:
//
//  1. The mirror, for what is named by digest. That cannot go stale, and so a registry
//     that is out of reach costs one wait for a tag, and not one for each layer.
//  2. The registry, which so answers for tags wherever it can be reached.
//  3. The mirror, for tags too.
//
// Last of all, containerd asks the registry once more, with its usual timeout.
func RedirectEntries(host string, theirs Table, mirror string, to Server, authorization string, basic bool) (string, error) {
	list := entries{taken: theirs.At("host")}
	byDigest, byTag := to, to
	byDigest.Capabilities, byDigest.DialTimeout = []string{"pull"}, dialTimeout
	if authorization != "" {
		// Asked for a login, containerd would answer with the one that a pod has for the registry, and not with the node's.
		byDigest.Header = map[string]string{"Authorization": authorization}
		byTag.Header = byDigest.Header
	}
	if host != fixedTags {
		addEntry(&list, mirror, byDigest)
		if address, settings := origin(host, theirs); !theirs.At("host", address).Resolves() {
			addEntry(&list, address, settings)
		}
	}
	addEntry(&list, mirror, byTag)
	if authorization != "" && !basic {
		// Some registries refuse the header, and do not say where a token is to be had. Any other must not get the chance to ask.
		addEntry(&list, mirror, to)
	}
	return list.text, list.err
}

// Redirect returns a whole hosts.toml for a registry. mirror is the URL that stands for its /v2, and ca and client are paths on the node.
func Redirect(host, mirror, ca string, client [][]string) (string, error) {
	return RedirectEntries(host, nil, mirror, Server{Capabilities: PullOnly, OverridePath: true, CA: CAFile(ca), Client: client}, "", false)
}

type entries struct {
	taken Table
	text  string
	err   error
}

// addEntry tells two entries of one host apart by final slashes, which containerd drops.
func addEntry[T Server | Table](list *entries, address string, to T) {
	for list.taken[address] != nil {
		address += "/"
	}
	taken := Table{address: true}
	maps.Copy(taken, list.taken)
	text, err := Entry(address, to)
	list.taken, list.text, list.err = taken, list.text+text, cmp.Or(list.err, err)
}

// origin is the entry that containerd itself makes for a registry, from the top of its hosts.toml.
func origin(host string, theirs Table) (address string, settings Table) {
	settings = Table{"capabilities": PullOnly, "dial_timeout": dialTimeout}
	maps.Copy(settings, theirs)
	delete(settings, "host")
	delete(settings, "server")
	switch {
	case theirs.Text("server") != "":
		return theirs.Text("server"), settings
	case host == "docker.io":
		return "https://registry-1.docker.io", settings
	case registry.Location{Host: host}.Loopback():
		settings["skip_verify"] = true
		return "http://" + host, settings
	}
	return "https://" + host, settings
}

// Resolves is true for an entry of a host that answers for tags.
func (t Table) Resolves() bool {
	can := t.Texts("capabilities")
	return t != nil && (len(can) == 0 || slices.ContainsFunc(can, func(c string) bool { return strings.EqualFold(c, "resolve") }))
}
