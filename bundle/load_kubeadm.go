package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
)

// kubeadmImage is an image that an update pulls by its tag. So a mirror can hold only one under that name.
type kubeadmImage struct {
	Artifact
	release string
}

func (p *plan) kubeadmImages() (images []kubeadmImage) {
	for _, d := range p.documents {
		if d.release != nil {
			for _, image := range d.release.KubeadmImages() {
				images = append(images, kubeadmImage{image.Artifact, d.tag})
			}
		}
	}
	return images
}

func (p *plan) checkKubeadmTags() error {
	first := map[string]kubeadmImage{}
	for _, image := range p.kubeadmImages() {
		if other, taken := first[image.Reference()]; !taken {
			first[image.Reference()] = image
		} else if other.Digest != image.Digest {
			return image.conflict(other)
		}
	}
	return nil
}

func (i kubeadmImage) conflict(other kubeadmImage) error {
	return fmt.Errorf("kubeadm pulls %s by tag, which is %s in release %s and %s in release %s, so no mirror can serve both; "+
		"ask the publisher for a new release that takes the image from %[1]s@%[2]s, or load %[5]s under another prefix",
		i.Reference(), other.Digest, other.release, i.Digest, i.release)
}

// kubeadmQuestions fail where a release could never be used, before any of it is written.
func (l *registryLoader) kubeadmQuestions() (questions []func(context.Context) error) {
	for _, image := range l.kubeadmImages() {
		questions = append(questions, func(ctx context.Context) error {
			current, err := l.holder(ctx, image.Path, cmp.Or(image.Tag, image.Digest.String()), image.Digest)
			if err != nil || current == "" || current == image.Digest {
				return err
			}
			if owner, err := l.releaseWith(ctx, Artifact{Path: image.Path, Tag: image.Tag, Digest: current}); err != nil {
				return err
			} else if owner.release != "" {
				return image.conflict(owner)
			}
			return fmt.Errorf("kubeadm pulls %s/%s by tag, which is %s and not the %s of release %s; no release there has that image, so remove the tag and load again",
				l.transfer.Location, image.Reference(), current, image.Digest, image.release)
		})
	}
	return questions
}

// releaseWith finds a release in the registry that has an image for kubeadm. It checks no signature, as it only chooses a remedy.
func (l *registryLoader) releaseWith(ctx context.Context, a Artifact) (kubeadmImage, error) {
	tags, err := l.tagsOf(ctx, names.ReleasePath)
	for _, tag := range slices.DeleteFunc(tags, func(tag string) bool { return !isReleaseTag(tag) }) {
		manifest, err := l.tagged(ctx, names.ReleasePath, tag)
		if err != nil {
			return kubeadmImage{}, err
		}
		release, err := readRelease(ctx, stored.In(l.client, names.ReleasePath), manifest, tag)
		if errors.Is(err, ErrUnreachable) {
			return kubeadmImage{}, err
		} else if err == nil && slices.ContainsFunc(release.KubeadmImages(), func(i Image) bool { return i.Reference() == a.Reference() && i.Digest == a.Digest }) {
			return kubeadmImage{a, tag}, nil
		}
	}
	return kubeadmImage{}, err
}
