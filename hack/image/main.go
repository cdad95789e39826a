// Command image packs the updater into an OCI image layout:
//
//	image --out DIR --tag VERSION linux/amd64=BINARY linux/arm64=BINARY
package main

import (
	"debug/elf"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/oci/ocimage"
)

func main() {
	out := flag.String("out", "", "folder to write the layout to")
	tag := flag.String("tag", "", "the image's tag and version label")
	flag.Parse()
	if err := run(*out, *tag, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(out, tag string, args []string) error {
	if out == "" || tag == "" || len(args) == 0 {
		return errors.New("usage: image --out DIR --tag VERSION PLATFORM=BINARY [PLATFORM=BINARY]")
	}
	spec := ocimage.Spec{Name: "updater", Tags: []string{tag}, Binaries: map[string]string{}}
	for _, arg := range args {
		platform, binary, ok := strings.Cut(arg, "=")
		if !ok {
			return fmt.Errorf("%q is not of the form linux/amd64=BINARY", arg)
		}
		if err := checkRuns(binary, platform); err != nil {
			return err
		}
		spec.Binaries[platform] = binary
	}
	return ocimage.Write(out, spec)
}

// checkRuns catches what would otherwise show only as a crashing pod.
func checkRuns(binary, platform string) error {
	file, err := elf.Open(binary)
	if err != nil {
		return fmt.Errorf("read %s as a Linux binary: %w", binary, err)
	}
	defer func() { _ = file.Close() }()
	machines := map[string]elf.Machine{"linux/amd64": elf.EM_X86_64, "linux/arm64": elf.EM_AARCH64}
	if file.Machine != machines[platform] {
		return fmt.Errorf("%s is built for %s, which is not %s", binary, file.Machine, platform)
	}
	if file.Section(".interp") != nil {
		return fmt.Errorf("%s needs a C library, which the image lacks; build it with CGO_ENABLED=0", binary)
	}
	return nil
}
