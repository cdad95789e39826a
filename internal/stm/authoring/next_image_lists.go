package authoring

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

func (n *successor) settleImageLists() error {
	if err := n.eachService("--image-list", maps.Keys(n.options.ImageLists), n.answerImageList); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(n.moves)) {
		if m := n.moves[name]; m.ImageList != "" && n.options.ImageLists[name] == "" {
			n.raiseImageList(m)
		}
	}
	return nil
}

func (n *successor) answerImageList(entry releasefile.Service) (err error) {
	typed := n.options.ImageLists[entry.Name]
	switch {
	case strings.EqualFold(typed, keep):
		n.imagef("The imageList of %s stays, as you chose.", entry.Name)
		return nil
	case strings.EqualFold(typed, drop):
		n.imagef("The imageList of %s goes, as you chose.", entry.Name)
		n.release.drop(n.serviceNode(entry.Name), "imageList")
		n.imagesChanged = true
		return nil
	case !isURL(typed):
		typed, err = n.existing(typed)
	case !strings.HasPrefix(typed, "https://") || checkURL(typed) != nil:
		err = errors.New("write keep, drop, a file, or an https:// URL without a login")
	}
	if err == nil {
		n.setImageList(entry.Name, typed, "as you chose")
	}
	return err
}

func (n *successor) raiseImageList(m *move) {
	step, holds := m.stepIn(m.ImageList)
	switch {
	case !holds || step.to == "":
		n.unsettled.add("--image-list", m.Name, fmt.Sprintf("the imageList of service %s: %s does not tell where that of the new version is", m.Name, redact.Bare(m.ImageList)))
	case step.to == step.from:
		n.imagef("The imageList of %s stays, as it keeps its appVersion.", m.Name)
	default:
		raised := withVersion(m.ImageList, step.from, step.to)
		n.setImageList(m.Name, raised, "as its name holds the version")
		if !isURL(raised) && mustBeAbsent(n.path(raised)) == nil {
			n.warnf("Put the image list of %s %s at %s.", m.Name, step.to, n.path(raised))
		}
	}
}

func (n *successor) setImageList(service, text, why string) {
	n.imagef("The imageList of %s becomes %s, %s.", service, redact.Bare(text), why)
	n.release.set(n.serviceNode(service), "imageList", text)
	n.imagesChanged = true
}
