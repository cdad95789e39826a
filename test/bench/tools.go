package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shturval-updater/shturval-updater/test/bench/corpus"
)

// load sends the corpus to the registry.
func (t *trial) load(ctx context.Context) error {
	switch t.tool {
	case stm:
		return t.run(ctx, "bundle", "load", t.release.bundle(), "--to", t.target)
	case floor:
		return t.curlLoad(ctx)
	case least:
		return t.run(ctx, t.release.Dir, t.target)
	}
	return t.runForEachImage(ctx, func(image corpus.Image, remote string) []string {
		layout := t.release.Layout(image)
		switch t.tool {
		case "oras":
			return []string{"cp", "--concurrency", "8", "--from-oci-layout", "--to-plain-http", layout + ":" + image.Tag, remote}
		case "crane":
			return []string{"push", "--insecure", layout, remote}
		}
		return skopeoCopy("--dest-tls-verify=false", "oci:"+layout+":"+image.Tag, "docker://"+remote)
	})
}

// download fetches the corpus into t.out.
func (t *trial) download(ctx context.Context) error {
	switch t.tool {
	case stm:
		return t.run(ctx, "download", releaseVersion, "--from", t.target, "--key", t.release.key(), "--file", filepath.Join(t.out, downloadedBundle))
	case floor:
		return t.curl(ctx, func(_ int, blob corpus.Blob) string {
			return fmt.Sprintf("url = %q\noutput = %q\n", t.blobsURL(blob)+blob.Digest.String(), filepath.Join(t.out, blob.Digest.Encoded()))
		})
	}
	return t.runForEachImage(ctx, func(image corpus.Image, remote string) []string {
		layout := filepath.Join(t.out, image.Name())
		switch t.tool {
		case "oras":
			return []string{"cp", "--concurrency", "8", "--from-plain-http", "--to-oci-layout", remote, layout + ":" + image.Tag}
		case "crane":
			return []string{"pull", "--insecure", "--format", "oci", remote, layout}
		}
		return skopeoCopy("--src-tls-verify=false", "--dest-shared-blob-dir", filepath.Join(t.out, "blobs"), "docker://"+remote, "oci:"+layout+":"+image.Tag)
	})
}

func skopeoCopy(args ...string) []string {
	return append([]string{"copy", "--insecure-policy", "--quiet", "--all", "--preserve-digests"}, args...)
}

// runForEachImage uses the numbers of processes that served the peers best on two cores.
func (t *trial) runForEachImage(ctx context.Context, arguments func(image corpus.Image, remote string) []string) error {
	var commands [][]string
	for _, image := range t.release.Images {
		commands = append(commands, arguments(image, t.target+"/"+image.Repository+":"+image.Tag))
	}
	if t.delay == 0 {
		return t.runAll(ctx, 8, commands)
	}
	return t.runAll(ctx, 16, commands)
}

func (t *trial) blobsURL(blob corpus.Blob) string {
	return "http://" + strings.Replace(t.target, "/", "/v2/", 1) + "/" + blob.Repository + "/blobs/"
}

// curlLoad opens an upload for each blob in one run of curl, and fills them in a second.
func (t *trial) curlLoad(ctx context.Context) error {
	open := func(_ int, blob corpus.Blob) string { return fmt.Sprintf("url = %q\n", t.blobsURL(blob)+"uploads/") }
	if err := t.curl(ctx, open, "--data", "", "--write-out", `%{urlnum} %header{location}\n`); err != nil {
		return err
	}
	locations := map[string]string{}
	for line := range strings.Lines(t.stdout) {
		number, location, _ := strings.Cut(strings.TrimSpace(line), " ")
		locations[number] = location
	}
	return t.curl(ctx, func(i int, blob corpus.Blob) string {
		return fmt.Sprintf("url = %q\nupload-file = %q\n", locations[strconv.Itoa(i)]+"&digest="+blob.Digest.String(), t.release.Path(blob.Digest))
	}, "--header", "Expect:")
}

// curl makes one transfer for each unique blob.
func (t *trial) curl(ctx context.Context, transfer func(int, corpus.Blob) string, args ...string) error {
	var config []byte
	for i, blob := range t.release.Unique {
		config = append(config, transfer(i, blob)...)
	}
	file := filepath.Join(t.dir, "curl.conf")
	if err := os.WriteFile(file, config, 0o600); err != nil {
		return err
	}
	common := []string{"--disable", "--no-progress-meter", "--fail", "--fail-early", "-Z", "--parallel-immediate", "--parallel-max", "32", "--config", file}
	return t.run(ctx, append(common, args...)...)
}
