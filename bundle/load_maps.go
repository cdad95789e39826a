package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shturval-updater/shturval-updater/internal/oci/names"
	"github.com/shturval-updater/shturval-updater/internal/release/stored"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// warnOfMaps says where the map in force keeps what was loaded from the clusters. inForce gets the highest map of
// a channel that was loaded, and returns the one that applies, or nil if none does.
func (l *tagWriter) warnOfMaps(ctx context.Context, inForce func(context.Context, *versionmap.Map) (*versionmap.Map, error)) error {
	highest, listed := map[string]*versionmap.Map{}, map[string][]string{}
	for _, d := range l.documents {
		if m := d.versions; m != nil {
			if highest[m.Channel] == nil || highest[m.Channel].Revision < m.Revision {
				highest[m.Channel] = m
			}
			for _, r := range l.documents {
				if _, found := m.Find(r.tag); found && r.release != nil {
					listed[m.Channel] = append(listed[m.Channel], r.tag)
				}
			}
		}
	}
	for channel, own := range highest {
		m, err := inForce(ctx, own)
		if err != nil {
			return err
		} else if m != nil {
			l.warnOfMap(m, own, listed[channel])
		}
	}
	return nil
}

func (l *tagWriter) warnOfMap(m, own *versionmap.Map, loaded []string) {
	where, tag := l.transfer.Location, names.MapTag(m.Channel, m.Revision)
	// An old map is usual beside an old release. Alone, it was meant to change something.
	if len(loaded) == 0 && m.Revision > own.Revision {
		l.warn("%s has revision %d of channel %s, so revision %d is not in force; raise the revision", where, m.Revision, m.Channel, own.Revision)
	}
	for _, version := range loaded {
		if entry, found := m.Find(version); !found {
			remedy := fmt.Sprintf("ask the publisher for a map above revision %d that lists it", m.Revision)
			if len(l.keys) == 0 && m != own {
				remedy += ", and load with --key to see whether that map is the publisher's"
			}
			l.warn("the version map in force in %s, %s, does not list release %s, so no cluster is offered it; %s", where, tag, version, remedy)
		} else if entry.Withdrawn != "" && m != own {
			l.warn("the version map in force in %s, %s, has withdrawn release %s (%s), so no cluster is offered it", where, tag, version, entry.Withdrawn)
		}
	}
}

func foreignMapRemedy(location, tag string) string {
	return fmt.Sprintf("if that map is not your publisher's, delete it with stm mirror prune %s --map %s --key KEY", location, tag)
}

// mapInForce also warns where the channel has changed hands, either way.
func (l *registryLoader) mapInForce(ctx context.Context, own *versionmap.Map) (*versionmap.Map, error) {
	if l.untagged(names.ChannelPath) {
		return own, nil
	}
	tags, err := l.tagsOf(ctx, names.ChannelPath)
	if err != nil {
		return nil, err
	}
	where, ownTag := l.transfer.Location, names.MapTag(own.Channel, own.Revision)
	revision, found := highestRevision(slices.DeleteFunc(tags, func(tag string) bool { return tag == ownTag }), own.Channel)
	if !found || revision < own.Revision && (len(l.keys) == 0 || !l.anyNew) {
		return own, nil
	}
	tag := names.MapTag(own.Channel, revision)
	other, err := l.readMap(ctx, tag)
	switch untrusted := errors.Is(err, ErrUntrusted); {
	case errors.Is(err, ErrUnreachable), ctx.Err() != nil:
		return nil, cmp.Or(ctx.Err(), err)
	case revision < own.Revision && untrusted:
		l.warn("in %s, version map %s takes the place of %s, which none of the keys has signed; clusters that trust only its key are offered nothing, so %s",
			where, ownTag, tag, foreignMapRemedy(where, ownTag))
	case revision < own.Revision:
	case untrusted:
		l.warn("version map %s stays in force in %s, and none of the keys has signed it, so clusters that trust only them are offered nothing; %s", tag, where, foreignMapRemedy(where, tag))
		return nil, nil
	case err != nil:
		l.warn("version map %s stays in force in %s, and cannot be read: %v", tag, where, err)
		return nil, nil
	default:
		return other, nil
	}
	return own, nil
}

func (l *registryLoader) readMap(ctx context.Context, tag string) (*versionmap.Map, error) {
	manifest, err := l.client.Manifest(ctx, names.ChannelPath, tag)
	if err == nil && len(l.keys) > 0 {
		err = (&Repository{client: l.client}).verify(ctx, names.ChannelPath, manifest.Digest, l.keys)
	}
	if err != nil {
		return nil, err
	}
	return stored.Map(ctx, stored.In(l.client, names.ChannelPath), manifest, tag)
}
