package containerd

import (
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// legacy holds registry.mirrors and registry.configs. With a config_path, containerd refuses the
// mirrors and the TLS settings, and comes up without its CRI service.
type legacy struct{ mirrors, configs nodeconfig.Table }

// convertLegacy moves those in force into hosts.toml files, and removes them from every file.
func (h hostsDirs) convertLegacy(files config, now configFile) error {
	l := legacy{now.content.At(now.registry("mirrors")...), now.content.At(now.registry("configs")...)}
	hosts := slices.Collect(maps.Keys(l.mirrors))
	for host := range l.configs {
		if l.configs.At(host, "tls") != nil && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	for _, host := range hosts {
		text, err := l.hostsFile(host)
		if err != nil {
			return err
		}
		if host == "*" {
			host = everyHost
		}
		dir, _ := h.dir(host)
		h.write(change{path: filepath.Join(dir, nodeconfig.HostsName), text: text})
	}
	if len(hosts) > 0 {
		files.dropLegacy()
	}
	return nil
}

func (c config) dropLegacy() {
	for _, f := range c {
		delete(f.content.At(f.registry()...), "mirrors")
		configs := f.content.At(f.registry("configs")...)
		for host := range configs {
			if delete(configs.At(host), "tls"); len(configs.At(host)) == 0 {
				delete(configs, host)
			}
		}
	}
}

func (l legacy) hostsFile(host string) (string, error) {
	if host != "*" && (!filepath.IsLocal(host) || strings.Contains(host, "/")) {
		return "", fmt.Errorf("containerd's registry settings name %q, which is no host; correct or remove that entry", host)
	}
	text, err := nodeconfig.Encode(l.tls(host))
	if err != nil {
		return "", err
	}
	// containerd 1.6 refuses a file without this table.
	text = "# stm install has moved these settings here from config.toml.\n" + text + "[host]\n"
	mirror := l.mirrors.At(host)
	if mirror == nil {
		mirror = l.mirrors.At("*")
	}
	seen := map[string]bool{}
	for _, endpoint := range mirror.Texts("endpoint") {
		next, err := l.entry(endpoint)
		if err != nil {
			return "", fmt.Errorf("containerd's registry.mirrors has an endpoint for %s that is no URL; correct it", host)
		}
		if !seen[next] {
			seen[next], text = true, text+next
		}
	}
	return text, nil
}

func (l legacy) entry(endpoint string) (string, error) {
	if !strings.Contains(endpoint, "://") {
		scheme := "https://"
		if host, _, _ := strings.Cut(endpoint, "/"); (registry.Location{Host: host}).Loopback() {
			scheme = "http://"
		}
		endpoint = scheme + endpoint
	}
	address, err := url.Parse(endpoint)
	if err != nil {
		return "", err
	}
	to := l.tls(address.Host)
	// An endpoint's path stood for /v2, while hosts.toml would add that.
	to.Capabilities, to.OverridePath = nodeconfig.PullOnly, strings.Trim(address.Path, "/") != ""
	return nodeconfig.Entry(endpoint, to)
}

func (l legacy) tls(host string) nodeconfig.Server {
	tls := l.configs.At(host, "tls")
	to := nodeconfig.Server{CA: nodeconfig.CAFile(tls.Text("ca_file"))}
	to.SkipVerify, _ = tls["insecure_skip_verify"].(bool)
	if cert := tls.Text("cert_file"); cert != "" {
		to.Client = [][]string{{cert, tls.Text("key_file")}}
	}
	return to
}
