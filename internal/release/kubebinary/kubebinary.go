// Package kubebinary inspects the binaries that run on a node: kubeadm, kubelet and kubectl.
package kubebinary

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

var machines = map[string]elf.Machine{
	"amd64":   elf.EM_X86_64,
	"arm64":   elf.EM_AARCH64,
	"ppc64le": elf.EM_PPC64,
	"riscv64": elf.EM_RISCV,
	"s390x":   elf.EM_S390,
}

// Check makes sure that a file is the Kubernetes binary of the given name, for the architecture
// and of the version. It does not run the file, so it works for any architecture on any system.
func Check(path, name, architecture, version string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing; the folder must hold kubeadm, kubelet and kubectl", name)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	exe, err := elf.NewFile(file)
	if err != nil {
		return fmt.Errorf("%s is not a Linux binary, or is cut short; download it again", name)
	}
	if machine, known := machines[architecture]; !known {
		return fmt.Errorf("no Kubernetes node has the architecture %q; use a name such as amd64 or arm64", architecture)
	} else if machine != exe.Machine {
		return fmt.Errorf("%s is built for %s, not for %s", name, architectureOf(exe.Machine), architecture)
	}
	// Packagers who patch a binary can leave this part unreadable.
	if info, err := buildinfo.Read(file); err == nil {
		if actual, ok := strings.CutPrefix(info.Path, "k8s.io/kubernetes/cmd/"); ok && actual != name {
			return fmt.Errorf("%s is really %s", name, actual)
		}
	}
	switch found := stampedVersions(exe); {
	case len(found) != 1:
		return fmt.Errorf("cannot tell the Kubernetes version of %s; use a binary built by Kubernetes' own build scripts", name)
	case found[0] != version:
		return fmt.Errorf("%s is version %s, but the release is for Kubernetes %s", name, found[0], version)
	}
	return nil
}

// Architecture tells what a Linux binary is built for, such as "amd64". It is false for any other file.
func Architecture(path string) (string, bool) {
	exe, err := elf.Open(path)
	if err != nil {
		return "", false
	}
	defer func() { _ = exe.Close() }()
	return architectureOf(exe.Machine), true
}

func architectureOf(machine elf.Machine) string {
	for name, m := range machines {
		if m == machine {
			return name
		}
	}
	return machine.String()
}

var stamp = regexp.MustCompile(`^v(1\.\d+\.\d+(?:-[\w.-]+)?)(?:\+[\w.-]+)?\x00`)

// stampedVersions finds the version that the build set with the linker's -X flag. Released binaries are
// stripped and built with -trimpath, so neither symbols nor build information have it. But the
// linker stores each such value between zero bytes, which Go does for no ordinary string.
func stampedVersions(exe *elf.File) []string {
	section := exe.Section(".rodata")
	if section == nil {
		return nil
	}
	data, err := section.Data()
	if err != nil {
		return nil
	}
	var found []string
	for {
		i := bytes.Index(data, []byte("\x00v1."))
		if i < 0 {
			return found
		}
		data = data[i+1:]
		if match := stamp.FindSubmatch(data[:min(len(data), 128)]); match != nil && !slices.Contains(found, string(match[1])) {
			found = append(found, string(match[1]))
		}
	}
}

// CheckPlatforms refuses what is not the platform of a node.
func CheckPlatforms(platforms []string) error {
	for _, platform := range platforms {
		architecture, linux := strings.CutPrefix(platform, "linux/")
		if _, known := machines[architecture]; !linux || !known {
			return fmt.Errorf("%q is not the platform of a node; write one such as linux/amd64 or linux/arm64", platform)
		}
	}
	return nil
}
