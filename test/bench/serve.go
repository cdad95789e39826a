package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log"
	"os/exec"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// firstPull times stm mirror serve --bundle from its start until a client has an image's manifest, its configuration and the first byte of a layer.
func (b *bench) firstPull(ctx context.Context, c cell) error {
	began := time.Now()
	server := exec.CommandContext(ctx, b.binaries[stm], "mirror", "serve", "--bundle", c.release.bundle(), "--key", c.release.key(), "--prefix", prefix, "--listen", "127.0.0.1:0")
	out, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return err
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	line, _ := bufio.NewReader(out).ReadString('\n')
	_, location, _ := strings.Cut(strings.TrimSpace(line), " at http://")
	if err := beginPull(ctx, location+"/"+c.release.Images[0].Repository+":"+c.release.Images[0].Tag); err != nil {
		return err
	}
	k, s := key{c, serve, stm}, sample{time: time.Since(began)}
	b.results[k] = append(b.results[k], s)
	log.Printf("%s: %-8s %-6s %6.2f s", c, serve, stm, seconds(s))
	return nil
}

func beginPull(ctx context.Context, reference string) error {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return err
	}
	image, err := remote.Image(ref, remote.WithContext(ctx))
	if err != nil {
		return err
	}
	_, configErr := image.RawConfigFile()
	layers, err := image.Layers()
	if err := errors.Join(configErr, err); err != nil {
		return err
	}
	layer, err := layers[0].Compressed()
	if err != nil {
		return err
	}
	_, err = io.ReadFull(layer, make([]byte, 1))
	return errors.Join(err, layer.Close())
}
