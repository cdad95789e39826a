package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shturval-updater/shturval-updater/bundle"
)

// deliveryFlags says where a command puts the bundle that it makes: into files, or into registries.
type deliveryFlags struct {
	registries *registryFlags
	output     *outputFormat
	file       string
	to         []string
	split      int64
}

// delivery is the result of such a command.
type delivery struct {
	bundle.Contents
	File string `json:"file,omitempty"`
	*bundle.WriteResult
	Registries []bundle.Transfer      `json:"registries,omitempty"`
	Services   []bundle.ServiceImages `json:"services,omitempty"`
}

func addDeliveryFlags(cmd *cobra.Command) *deliveryFlags {
	f := &deliveryFlags{registries: addRegistryFlags(cmd), output: addOutputFlag(cmd)}
	cmd.Flags().StringVar(&f.file, "file", "", "`FILE` to write the bundle to")
	addToFlag(cmd, &f.to)
	return f
}

func (f *deliveryFlags) addSplit(cmd *cobra.Command) {
	cmd.Flags().Var(parsedFlag[int64]{&f.split, "SIZE", parseSize}, "split", "write the volumes FILE.001, FILE.002 and so on, of at most this size: 4GB, 700MiB")
}

// deliver puts what produce returns where the flags say, and prints the result.
func (f *deliveryFlags) deliver(cmd *cobra.Command, produce func(*transfer) (*bundle.Bundle, error)) error {
	switch {
	case (f.file == "") == (len(f.to) == 0):
		return usageErrorf("give either --file or --to")
	case f.file == "" && f.split != 0:
		return usageErrorf("--split goes with --file")
	}
	t, err := beginTransfer(cmd, f.registries, f.to)
	if err != nil {
		return err
	}
	result, err := f.produceAndPut(t, produce)
	if result == nil {
		return withFlagAdvice(err)
	}
	return cmp.Or(f.output.print(cmd, result, result.print), err)
}

func (f *deliveryFlags) produceAndPut(t *transfer, produce func(*transfer) (*bundle.Bundle, error)) (*delivery, error) {
	defer t.view.stop()
	b, err := produce(t)
	if err != nil {
		return nil, err
	}
	defer func() { _ = b.Close() }()
	result := &delivery{Contents: b.Contents(), File: f.file, Services: b.Found()}
	if f.file != "" {
		if result.WriteResult, err = b.WriteFile(t.context(), f.file, bundle.WriteOptions{Split: f.split, OnProgress: t.view.show}); err != nil {
			return nil, err
		}
		return result, nil
	}
	loaded, err := t.load([]*bundle.Bundle{b}, bundle.LoadOptions{})
	if loaded == nil {
		return nil, err
	}
	result.Registries = loaded.Registries
	return result, err
}

func (d *delivery) print(w io.Writer) {
	printServiceImages(w, d.Services)
	printTransfers(w, summarize(d.Contents), false, d.Registries)
	if d.WriteResult == nil {
		return
	}
	files := d.Files[0]
	if last := len(d.Files) - 1; last > 0 {
		files = fmt.Sprintf("%d volumes, %s to %s", len(d.Files), files, d.Files[last])
	}
	fmt.Fprintf(w, "Wrote %s (%s): %s.\n", files, byteSize(d.Size), summarize(d.Contents))
	if d.ResumedBytes > 0 {
		fmt.Fprintf(w, "%s of it was already on disk.\n", byteSize(d.ResumedBytes))
	}
	printRemarks(w, d.Contents)
}

func printRemarks(w io.Writer, contents bundle.Contents) {
	if contents.Attachments > 0 {
		fmt.Fprintf(w, "Signatures and other attachments that travel with it, and that the key does not cover: %d.\n", contents.Attachments)
	}
	if contents.Since != "" {
		fmt.Fprintf(w, "It is a delta: it loads only into a registry that has release %s.\n", contents.Since)
	}
}

// parseSize reads a number of bytes. "4G" is decimal, as media are sold, and so fits where "4Gi" might not.
func parseSize(text string) (int64, error) {
	// A comma would be dropped, and 4,7GB taken for 47GB.
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, errors.New("give a size such as 4.7GB or 700MiB")
	}
	return int64(size), nil
}
