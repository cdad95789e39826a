package binaries

import (
	"os"
	"strings"
)

// Tried returns the versions of Kubernetes whose binaries a test holds the product against, without a cluster.
// $KUBERNETES_TRIED may list them, or say "lab" or "walk". Otherwise they are those that need no compiling.
func Tried() []string {
	choice := strings.TrimSpace(os.Getenv("KUBERNETES_TRIED"))
	if use, named := map[string]Use{"": Sandbox, "lab": Lab, "walk": FullWalk}[choice]; named {
		return use.Versions()
	}
	return strings.Fields(choice)
}
