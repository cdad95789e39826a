// Command fetch fills the binary cache ahead of the tests, so that a slow download
// does not count against their time limit.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/shturval-updater/shturval-updater/test/programs"
)

func main() {
	clusterAPI := flag.Bool("cluster-api", false, "also build Cluster API's core controller")
	flag.Parse()
	ctx := context.Background()
	for _, version := range programs.Sandbox.Versions() {
		if _, err := programs.Kubernetes(ctx, version); err != nil {
			log.Fatal(err)
		}
	}
	for _, name := range []string{"etcd", "helm", "cosign", "crane", "promtool"} {
		if _, err := programs.Tool(ctx, name); err != nil {
			log.Fatal(err)
		}
	}
	if *clusterAPI {
		if _, err := programs.ClusterAPI(ctx); err != nil {
			log.Fatal(err)
		}
	}
}
