package sandbox

// The commands that update the sandbox to 2.15.0, as typed into a shell that has MIRROR and BUNDLES.
const (
	LoadCommand    = `stm bundle load "$BUNDLES/2.15.0.tar" --to "$MIRROR"`
	RefreshCommand = `kubectl label ShturvalUpdateChannel shturval-update --namespace shturval-update-system example=`
	StartCommand   = `kubectl -n shturval-update-system patch ShturvalUpdate shturval-update --type merge -p '{"spec":{"version":"2.15.0"}}'`
)

// Disclaimer tells a person what they are looking at.
const Disclaimer = `The nodes are simulated. etcd, the API server, the controller manager, the scheduler,
the registry, Helm, stm and the updater are real.`
