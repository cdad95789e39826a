package releasefile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// UnmarshalText lets a plain reference stand for an entry.
func (i *Image) UnmarshalText(text []byte) error {
	*i = Image{Ref: string(text)}
	return nil
}

func (f *File) checkImages() error {
	for _, s := range f.installed() {
		if err := normalizeImages("images", s.Images); err != nil {
			return fmt.Errorf("service %s: %w", s.Name, err)
		}
		if scheme, _, isURL := strings.Cut(s.ImageList, "://"); isURL && scheme != "https" {
			return fmt.Errorf("service %s: give imageList a file or an https:// URL", s.Name)
		}
	}
	if err := normalizeImages("images", f.Images); err != nil {
		return err
	}
	_, err := f.ImageEntries()
	return err
}

// ImageEntries merges, by reference, what the release and its services say about images.
func (f *File) ImageEntries() (map[string]Image, error) {
	all := slices.Clone(f.Images)
	for _, s := range f.installed() {
		all = append(all, s.Images...)
	}
	entries := map[string]Image{}
	for _, image := range all {
		other := entries[image.Ref]
		if differ(image.From, other.From) || differ(image.As, other.As) {
			return nil, fmt.Errorf("two entries for image %s differ in \"from\" or \"as\"; a release holds it once, so give those in one place", image.Ref)
		}
		entries[image.Ref] = Image{Ref: image.Ref, From: cmp.Or(image.From, other.From), As: cmp.Or(image.As, other.As)}
	}
	return entries, nil
}

func differ(a, b string) bool { return a != "" && b != "" && a != b }

var apiName = regexp.MustCompile(`^(v1|[a-z0-9][a-z0-9.-]*/[a-z][a-z0-9-]*)(/[A-Za-z][A-Za-z0-9-]*)?$`)

func (f *File) checkAPIVersions() error {
	for i, api := range f.APIVersions {
		if f.APIVersions[i] = strings.TrimSpace(api); !apiName.MatchString(f.APIVersions[i]) {
			return fmt.Errorf("apiVersions: %.200q is not GROUP/VERSION or GROUP/VERSION/KIND, as in monitoring.coreos.com/v1", api)
		}
	}
	return nil
}
