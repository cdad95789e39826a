package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/test/bench/corpus"
	"github.com/shturval-updater/shturval-updater/test/cache"
)

const (
	releaseVersion = "1.0.0"
	versionMap     = "apiVersion: update.shturval.dev/v1\nkind: VersionMap\nchannel: stable\nrevision: 1\nreleases: [{version: " + releaseVersion + "}]\n"
)

// release is a corpus with its signed bundle.
type release struct {
	*corpus.Corpus
	name string
	// huge marks a corpus that only stm moves, once, to show its memory.
	huge   bool
	signed string
}

func (r *release) bundle() string { return filepath.Join(r.signed, "bundle.tar") }
func (r *release) key() string    { return filepath.Join(r.signed, "cosign.pub") }

// prepare readies a small corpus for the rounds. A huge one is measured and removed at once.
func (b *bench) prepare(ctx context.Context, name string) error {
	cached := filepath.Dir(b.work)
	switch name {
	case "synthetic":
		return b.addRelease(ctx, &release{name: name}, filepath.Join(cached, fmt.Sprintf("synthetic-%g", b.scale)), corpus.Synthetic(1, b.scale))
	case "real":
		err := b.addRelease(ctx, &release{name: name}, filepath.Join(cached, name), corpus.Lab(filepath.Join(cached, "../lab/images")))
		if errors.Is(err, corpus.ErrNoLab) && len(b.corpora) > 1 {
			log.Print("Leaving out the real images: ", err)
			b.notes = append(b.notes, "The real images were not measured: "+corpus.ErrNoLab.Error()+".")
			return nil
		}
		return err
	case "tenfold":
		return b.measureHuge(ctx, name, corpus.Synthetic(10, b.scale))
	}
	return b.measureHuge(ctx, name, corpus.OneBlob(b.scale))
}

func (b *bench) measureHuge(ctx context.Context, name string, source corpus.Source) error {
	if !slices.Contains(b.tools, stm) {
		return nil
	}
	r, dir := &release{name: name, huge: true}, filepath.Join(b.work, name)
	if err := b.addRelease(ctx, r, dir, source); err != nil {
		return err
	}
	if err := os.RemoveAll(r.BlobDir()); err != nil {
		return err
	}
	return errors.Join(b.round(ctx, b.hugeCell(r), []string{stm}), os.RemoveAll(dir))
}

func (b *bench) addRelease(ctx context.Context, r *release, dir string, source corpus.Source) error {
	err := cache.Fill(ctx, dir, func(partial string) error {
		log.Print("Writing the corpus ", r.name)
		return corpus.Write(ctx, partial, source)
	})
	if err != nil {
		return err
	}
	if r.Corpus, err = corpus.Open(dir); err != nil {
		return err
	}
	b.releases = append(b.releases, r)
	return b.sign(ctx, r)
}

// sign keeps one bundle, that of the stm being measured, as another stm may lay it out differently.
func (b *bench) sign(ctx context.Context, r *release) error {
	binary, err := os.ReadFile(b.binaries[stm])
	if err != nil {
		return err
	}
	r.signed = filepath.Join(r.Dir, "signed", digest.FromBytes(binary).Encoded()[:12])
	if _, err := os.Stat(r.signed); err == nil {
		return nil
	}
	if err := os.RemoveAll(filepath.Dir(r.signed)); err != nil {
		return err
	}
	log.Print("Building the bundle of ", r.name)
	return cache.Fill(ctx, r.signed, func(partial string) error { return b.buildBundle(ctx, r, partial) })
}

func (b *bench) buildBundle(ctx context.Context, r *release, dir string) error {
	text := []byte("version: " + releaseVersion + "\nversionMap: versions.yaml\nimages:\n")
	for _, image := range r.Images {
		text = fmt.Appendf(text, "  - {ref: %q, from: %q}\n", "example.com/"+image.Repository+":"+image.Tag, "oci:"+r.Layout(image))
	}
	err := errors.Join(os.WriteFile(filepath.Join(dir, "release.yaml"), text, 0o600), os.WriteFile(filepath.Join(dir, "versions.yaml"), []byte(versionMap), 0o600))
	if err != nil {
		return err
	}
	for _, args := range [][]string{{"key", "generate"}, {"bundle", "build", "release.yaml", "--key", "cosign.key", "--file", "bundle.tar"}} {
		cmd := exec.CommandContext(ctx, b.binaries[stm], args...)
		cmd.Dir, cmd.Env = dir, []string{"COSIGN_PASSWORD=", "HOME=" + dir, "TMPDIR=" + dir}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
	}
	return nil
}
