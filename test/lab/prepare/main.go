//go:build e2e && linux

// Command prepare compiles all that the lab runs, so that this neither counts against a test's time limit
// nor takes the processor from a cluster.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/lab"
)

func main() {
	full := flag.Bool("full", false, "take the Kubernetes versions of the full walk")
	flag.Parse()
	use := binaries.Lab
	if *full {
		use = binaries.FullWalk
	}
	if err := lab.Prepare(context.Background(), use.Versions()); err != nil {
		log.Fatal(err)
	}
}
