package hostcheck

import (
	"cmp"
	"maps"
	"net"
	"path"
	"strings"
)

// component is what kubeadm 1.32 to 1.37 writes into the manifest of a static pod.
type component struct {
	name string
	// section is its place in the ClusterConfiguration.
	section string
	extras  extras
	// flags has the values that kubeadm may give each of its own flags. With none, any value may be kubeadm's.
	flags flags
	// always are flags whose removal changes what the component does, and which kubeadm puts back.
	always []string
	// paths are mounted from the same place on the host.
	paths []string
	// rootless is true if kubeadm gives it a security context, with a user of the host's.
	rootless bool
}

// trustStores are mounted where the host has them.
func trustStores(and ...string) []string {
	return append(and, "/etc/ssl/certs", "/etc/pki", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
		"/etc/ca-certificates", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates")
}

// components describes a control plane. kubeadm keeps the endpoint of its API server, "HOST:PORT",
// in an annotation of that pod. It is empty if the annotation is missing.
func (c *clusterConfig) components(endpoint string) []component {
	host, port, _ := net.SplitHostPort(endpoint)
	scheduler := client("kube-scheduler", "scheduler", c.Scheduler, "/etc/kubernetes/scheduler.conf")
	all := []component{c.apiServer(host, port), c.controllerManager(), scheduler}
	if c.Etcd.External == nil {
		all = append(all, c.etcd(host))
	}
	for i := range all {
		all[i].rootless = c.FeatureGates["RootlessControlPlane"]
	}
	return all
}

func (c *clusterConfig) apiServer(host, port string) component {
	server := component{
		name: "kube-apiserver", section: "apiServer", extras: c.APIServer, paths: trustStores(c.pki("")),
		always: []string{"allow-privileged", "enable-admission-plugins", "enable-bootstrap-token-auth"},
		flags: flags{
			"advertise-address":                  strings.Fields(host),
			"secure-port":                        strings.Fields(port),
			"allow-privileged":                   {"true"},
			"authorization-mode":                 {"Node,RBAC"},
			"enable-admission-plugins":           {"NodeRestriction"},
			"enable-bootstrap-token-auth":        {"true"},
			"service-cluster-ip-range":           {c.serviceSubnet()},
			"service-account-issuer":             {"https://kubernetes.default.svc." + cmp.Or(c.Networking.DNSDomain, "cluster.local")},
			"service-account-key-file":           {c.pki("sa.pub")},
			"service-account-signing-key-file":   {c.pki("sa.key")},
			"client-ca-file":                     {c.pki("ca.crt")},
			"tls-cert-file":                      {c.pki("apiserver.crt")},
			"tls-private-key-file":               {c.pki("apiserver.key")},
			"kubelet-client-certificate":         {c.pki("apiserver-kubelet-client.crt")},
			"kubelet-client-key":                 {c.pki("apiserver-kubelet-client.key")},
			"kubelet-preferred-address-types":    {"InternalIP,ExternalIP,Hostname"},
			"proxy-client-cert-file":             {c.pki("front-proxy-client.crt")},
			"proxy-client-key-file":              {c.pki("front-proxy-client.key")},
			"requestheader-allowed-names":        {"front-proxy-client"},
			"requestheader-client-ca-file":       {c.pki("front-proxy-ca.crt")},
			"requestheader-extra-headers-prefix": {"X-Remote-Extra-"},
			"requestheader-group-headers":        {"X-Remote-Group"},
			"requestheader-username-headers":     {"X-Remote-User"},
		},
	}
	maps.Copy(server.flags, c.etcdClientFlags())
	if e := c.Etcd.External; e != nil {
		server.paths = append(server.paths, path.Dir(e.CAFile), path.Dir(e.CertFile), path.Dir(e.KeyFile))
	}
	return server
}

func (c *clusterConfig) etcdClientFlags() flags {
	if e := c.Etcd.External; e != nil {
		return flags{
			"etcd-servers": {strings.Join(e.Endpoints, ",")},
			"etcd-cafile":  {e.CAFile}, "etcd-certfile": {e.CertFile}, "etcd-keyfile": {e.KeyFile},
		}
	}
	return flags{
		"etcd-servers":  append([]string{etcdURL("127.0.0.1", "2379"), etcdURL("::1", "2379")}, c.Etcd.Local.Args["advertise-client-urls"]...),
		"etcd-cafile":   {c.pki("etcd/ca.crt")},
		"etcd-certfile": {c.pki("apiserver-etcd-client.crt")},
		"etcd-keyfile":  {c.pki("apiserver-etcd-client.key")},
	}
}

func (c *clusterConfig) controllerManager() component {
	const kubeconfig = "/etc/kubernetes/controller-manager.conf"
	manager := client("kube-controller-manager", "controllerManager", c.ControllerManager, kubeconfig)
	manager.always = append(manager.always, "controllers")
	manager.paths = trustStores(kubeconfig, c.pki(""), c.flexVolumeDir(), defaultFlexVolumeDir)
	maps.Copy(manager.flags, flags{
		"cluster-name":                     {cmp.Or(c.ClusterName, "kubernetes")},
		"controllers":                      {"*,bootstrapsigner,tokencleaner"},
		"use-service-account-credentials":  {"true"},
		"client-ca-file":                   {c.pki("ca.crt")},
		"root-ca-file":                     {c.pki("ca.crt")},
		"requestheader-client-ca-file":     {c.pki("front-proxy-ca.crt")},
		"service-account-private-key-file": {c.pki("sa.key")},
		// These are empty with an external CA.
		"cluster-signing-cert-file": {c.pki("ca.crt"), ""},
		"cluster-signing-key-file":  {c.pki("ca.key"), ""},
	})
	if subnet := c.Networking.PodSubnet; subnet != "" {
		maps.Copy(manager.flags, flags{"allocate-node-cidrs": {"true"}, "cluster-cidr": {subnet}, "service-cluster-ip-range": {c.serviceSubnet()}})
	}
	return manager
}

// client is what the controller manager and the scheduler have in common.
func client(name, section string, extras extras, kubeconfig string) component {
	return component{
		name: name, section: section, extras: extras, paths: []string{kubeconfig}, always: []string{"bind-address"},
		flags: flags{
			"bind-address": {"127.0.0.1"}, "leader-elect": {"true"},
			"kubeconfig": {kubeconfig}, "authentication-kubeconfig": {kubeconfig}, "authorization-kubeconfig": {kubeconfig},
		},
	}
}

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
