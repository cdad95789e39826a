package nodepod

// InstallLabel marks the pods of stm install and their Secrets. Its value is one of the steps below.
const InstallLabel = "update.shturval.dev/install"

const (
	// InstallFetch brings the updater's image to a node that cannot pull it yet.
	InstallFetch = "fetch"
	// InstallSetUp points the node's containerd at the mirror.
	InstallSetUp = "set-up"
	// InstallProve has the kubelet pull without a pull Secret.
	InstallProve = "prove"
)
