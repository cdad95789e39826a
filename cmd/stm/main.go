// Command stm builds and loads release bundles, and drives the updates of a cluster.
package main

import (
	"os"

	"github.com/shturval-updater/shturval-updater/internal/stm/cli"
)

func main() {
	os.Exit(cli.Main())
}
