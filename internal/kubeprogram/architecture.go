package kubeprogram

import "debug/elf"

// Architecture tells what a Linux program is built for, such as "amd64". It is false for any other file.
func Architecture(path string) (string, bool) {
	program, err := elf.Open(path)
	if err != nil {
		return "", false
	}
	defer func() { _ = program.Close() }()
	return architectureOf(program.Machine), true
}
