// Command fetch fills the binary cache ahead of the tests, so that a slow download
// does not count against their time limit.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/shturval-updater/shturval-updater/test/binaries"
)

func main() {
	clusterAPI := flag.Bool("cluster-api", false, "also build Cluster API's core controller")
	flag.Parse()
	ctx := context.Background()
	for _, version := range binaries.Sandbox.Versions() {
		if _, err := binaries.Kubernetes(ctx, version); err != nil {
			log.Fatal(err)
		}
	}
	for _, name := range []string{"etcd", "helm", "cosign", "crane", "promtool"} {
		if _, err := binaries.Tool(ctx, name); err != nil {
			log.Fatal(err)
		}
	}
	if *clusterAPI {
		if _, err := binaries.ClusterAPI(ctx); err != nil {
			log.Fatal(err)
		}
	}
}
