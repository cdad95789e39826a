package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// transfer is one run of a command that moves releases, or reads them from a mirror.
type transfer struct {
	// common is what all registries share. Its PlainHTTP only allows that.
	common  bundle.Registry
	cmd     *cobra.Command
	view    *progressView
	targets []bundle.Registry
}

func addToFlag(cmd *cobra.Command, to *[]string) {
	cmd.Flags().StringArrayVar(to, "to", nil, "`REGISTRY/PREFIX` to load into; repeat for several")
}

func beginTransfer(cmd *cobra.Command, flags *registryFlags, to []string) (t *transfer, err error) {
	t = &transfer{cmd: cmd, view: newProgressView(cmd.ErrOrStderr())}
	if t.common, err = flags.access(t.view); err != nil {
		return nil, err
	}
	t.targets = make([]bundle.Registry, len(to))
	for i, text := range to {
		if t.targets[i], err = t.registry(text); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *transfer) context() context.Context { return t.cmd.Context() }

func (t *transfer) warn(text string) {
	t.view.stop()
	t.cmd.PrintErrln("Warning:", safetext.OneLine(text))
}

// load returns a result as well as an error where only some of the registries have failed.
func (t *transfer) load(bundles []*bundle.Bundle, o bundle.LoadOptions) (*bundle.LoadResult, error) {
	o.To, o.OnProgress = t.targets, t.view.show
	result, err := bundle.Load(t.context(), bundles, o)
	t.view.stop()
	if result == nil || len(t.targets) == 1 && err != nil {
		return nil, err
	}
	var failures []error
	if joined, ok := err.(interface{ Unwrap() []error }); ok { // Load joins one for each registry.
		failures = joined.Unwrap()
	}
	var failed []string
	for i := range result.Registries {
		r := &result.Registries[i]
		for _, warning := range r.Warnings {
			t.warn(warning)
		}
		if r.Error != "" {
			r.Error, failed = withFlagAdvice(failures[len(failed)]).Error(), append(failed, r.Location)
		}
	}
	if len(failed) > 0 {
		return result, fmt.Errorf("%d of %d registries failed: %s", len(failed), len(t.targets), strings.Join(failed, ", "))
	}
	return result, nil
}

func printTransfers(w io.Writer, documents string, dryRun bool, transfers []bundle.Transfer) {
	for _, t := range transfers {
		switch {
		case t.Error != "":
			fmt.Fprintf(w, "Failed to load into %s: %s\n", t.Location, safetext.OneLine(t.Error))
		case t.UploadedBlobs+t.MountedBlobs+t.WrittenTags == 0:
			fmt.Fprintf(w, "%s already has %s. Nothing was written.\n", t.Location, documents)
		case dryRun:
			fmt.Fprintf(w, "Would load %s into %s.\n", documents, t.Location)
			for _, name := range slices.Sorted(maps.Keys(t.Uploads)) {
				fmt.Fprintf(w, "  %10s  %s\n", byteSize(t.Uploads[name]), name)
			}
			fmt.Fprintf(w, "Blobs: %d to upload (%s, %d bytes), %d to mount, %d already there. Tags to write: %d.\n",
				t.UploadedBlobs, byteSize(t.UploadedBytes), t.UploadedBytes, t.MountedBlobs, t.PresentBlobs, t.WrittenTags)
		default:
			fmt.Fprintf(w, "Loaded %s into %s.\nBlobs: %d uploaded (%s), %d mounted, %d already there.\n",
				documents, t.Location, t.UploadedBlobs, byteSize(t.UploadedBytes), t.MountedBlobs, t.PresentBlobs)
		}
	}
}
