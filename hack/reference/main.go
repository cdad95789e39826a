// Command reference prints a generated page of the manual: "api" from the files of the CRDs, or "cli" from the help of binaries.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	pages := map[string]struct {
		head    string
		section func(page *bytes.Buffer, file string) error
	}{"api": {apiHead, writeKind}, "cli": {cliHead, writeBinary}}
	if len(args) < 2 || pages[args[0]].section == nil {
		return errors.New("usage: reference api CRD.yaml... | cli BINARY... >PAGE.md")
	}
	page := bytes.NewBufferString("<!-- Written by `make generate`. Do not edit. -->\n\n" + pages[args[0]].head)
	for _, file := range args[1:] {
		if err := pages[args[0]].section(page, file); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	_, err := page.WriteTo(os.Stdout)
	return err
}
