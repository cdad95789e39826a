package binaries

import "slices"

// Use is a kind of test that runs Kubernetes.
type Use int

const (
	// Sandbox stands for all that "make test" and "make demo" run. Nothing is compiled for it.
	Sandbox Use = iota
	// Lab is "make e2e".
	Lab
	// FullWalk is "make e2e-full".
	FullWalk
)

type kubernetesVersion struct {
	version string
	// compiled marks a version that conda-forge lacks, and that is built from its Go module.
	compiled bool
	uses     []Use
}

// kubernetesVersions is every Kubernetes that a test runs, oldest first. A use goes through its versions in that order.
var kubernetesVersions = []kubernetesVersion{
	{"1.33.4", false, []Use{Sandbox}},
	{"1.34.3", false, []Use{Sandbox, FullWalk}},
	{"1.35.12", true, []Use{FullWalk}},
	{"1.36.8", true, []Use{Lab, FullWalk}},
	{"1.37.2", true, []Use{Lab, FullWalk}},
}

// Versions returns the versions of Kubernetes that the use takes, oldest first.
func (u Use) Versions() (versions []string) {
	for _, k := range kubernetesVersions {
		if slices.Contains(k.uses, u) {
			versions = append(versions, k.version)
		}
	}
	return versions
}

// First returns the version that the use starts on.
func (u Use) First() string { return u.Versions()[0] }

// Last returns the version that the use ends on.
func (u Use) Last() string {
	versions := u.Versions()
	return versions[len(versions)-1]
}

func isCompiled(version string) bool {
	return slices.ContainsFunc(kubernetesVersions, func(k kubernetesVersion) bool { return k.version == version && k.compiled })
}
