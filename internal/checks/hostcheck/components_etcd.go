package hostcheck

import (
	"cmp"
	"maps"
	"net"
	"strings"
)

func (c *clusterConfig) etcd(host string) component {
	dataDir := cmp.Or(c.Etcd.Local.DataDir, "/var/lib/etcd")
	etcd := component{
		name: "etcd", section: "etcd.local", extras: c.Etcd.Local.extras,
		paths: []string{dataDir, c.pki("etcd")}, always: []string{"client-cert-auth"},
		flags: flags{
			"data-dir":              {dataDir},
			"snapshot-count":        {"10000"},
			"listen-metrics-urls":   {"http://127.0.0.1:2381", "http://[::1]:2381"},
			"client-cert-auth":      {"true"},
			"cert-file":             {c.pki("etcd/server.crt")},
			"key-file":              {c.pki("etcd/server.key")},
			"trusted-ca-file":       {c.pki("etcd/ca.crt")},
			"peer-client-cert-auth": {"true"},
			"peer-cert-file":        {c.pki("etcd/peer.crt")},
			"peer-key-file":         {c.pki("etcd/peer.key")},
			"peer-trusted-ca-file":  {c.pki("etcd/ca.crt")},
			// etcd 3.6 has renamed the first two.
			"experimental-initial-corrupt-check":          {"true"},
			"experimental-watch-progress-notify-interval": {"5s"},
			"feature-gates":                  {"InitialCorruptCheck=true"},
			"watch-progress-notify-interval": {"5s"},
			// These say how the member once joined.
			"name": nil, "initial-cluster": nil, "initial-cluster-state": nil, "initial-advertise-peer-urls": nil,
		},
	}
	maps.Copy(etcd.flags, etcdAddresses(host))
	return etcd
}

func etcdAddresses(host string) flags {
	if host == "" {
		return flags{"advertise-client-urls": nil, "listen-client-urls": nil, "listen-peer-urls": nil}
	}
	loopback := "127.0.0.1"
	if strings.Contains(host, ":") {
		loopback = "::1"
	}
	return flags{
		"advertise-client-urls": {etcdURL(host, "2379")},
		"listen-client-urls":    {etcdURL(loopback, "2379") + "," + etcdURL(host, "2379")},
		"listen-peer-urls":      {etcdURL(host, "2380")},
	}
}

func etcdURL(host, port string) string { return "https://" + net.JoinHostPort(host, port) }
