package scenario

import (
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// addContext adds one to a kubeconfig, from another's current context.
func addContext(t testing.TB, to *api.Config, name, from string, edit func(*api.Cluster, *api.AuthInfo)) {
	source, err := clientcmd.LoadFromFile(from)
	if err != nil {
		t.Fatal(err)
	}
	current := source.Contexts[source.CurrentContext]
	to.Clusters[name], to.AuthInfos[name], to.Contexts[name] = source.Clusters[current.Cluster], source.AuthInfos[current.AuthInfo], &api.Context{Cluster: name, AuthInfo: name}
	if edit != nil {
		edit(to.Clusters[name], to.AuthInfos[name])
	}
}
