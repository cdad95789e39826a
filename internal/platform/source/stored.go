package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

// The ConfigMap holds a copy of what the latest good poll has verified, for those who cannot reach the mirror.
// Nothing is ever installed from it.
const (
	// StoredName is its name.
	StoredName = "shturval-update-catalog"
	storedRoom = 900 << 10 // A ConfigMap holds 1 MiB.
	maxStored  = 64 << 20

	mapKey          = "map.json.gz"
	firstOfferedKey = "firstOffered"
)

func releaseKey(version string) string { return "release-" + version + ".json.gz" }

// Store keeps the map, the installed release, and as many of the offered releases as fit. It returns when each version was first offered.
func (s *Source) Store(ctx context.Context, versions *versionmap.Map, installed string, offers []channel.Offer, now time.Time) (map[string]metav1.Time, error) {
	current := s.packRelease(ctx, installed)
	first := map[string]metav1.Time{}
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: StoredName}}
	_, err := controllerutil.CreateOrUpdate(ctx, s.client, cm, func() error {
		if current == nil {
			current = cm.BinaryData[releaseKey(installed)] // A mirror may have pruned it since.
		}
		files, err := pack(versions, installed, current, offers)
		if err != nil {
			return err
		}
		_ = json.Unmarshal([]byte(cm.Data[firstOfferedKey]), &first) // Without the dates, every version is new.
		// A version keeps its date while it is off the offer, as when the mirror is being restored.
		maps.DeleteFunc(first, func(version string, _ metav1.Time) bool { _, listed := versions.Find(version); return !listed })
		for _, offer := range offers {
			if _, seen := first[offer.Version]; !seen && offer.Err == nil {
				first[offer.Version] = metav1.NewTime(now)
			}
		}
		dates, err := json.Marshal(first)
		cm.Data, cm.BinaryData = map[string]string{firstOfferedKey: string(dates)}, files
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("write ConfigMap %s: %w", StoredName, err)
	}
	return first, nil
}

// packRelease returns nil for a release that the mirror lacks, as when the updater has adopted a cluster.
func (s *Source) packRelease(ctx context.Context, version string) []byte {
	release, digest, err := s.Release(ctx, version, s.Keys)
	if err != nil {
		return nil
	}
	file, err := compress(channel.Stop{Release: release, Digest: digest})
	if err != nil {
		return nil
	}
	return file
}

func pack(versions *versionmap.Map, installed string, current []byte, offers []channel.Offer) (map[string][]byte, error) {
	files, room := map[string][]byte{}, storedRoom
	keep := func(key string, file []byte, err error) error {
		if err == nil && file != nil && len(file) <= room {
			files[key], room = file, room-len(file)
		}
		return err
	}
	file, err := compress(versions)
	err = keep(releaseKey(installed), current, keep(mapKey, file, err))
	for _, offer := range offers {
		if offer.Err == nil {
			file, packErr := compress(offer.Route[len(offer.Route)-1])
			err = errors.Join(err, keep(releaseKey(offer.Version), file, packErr))
		}
	}
	return files, err
}

func compress[T *versionmap.Map | channel.Stop](value T) ([]byte, error) {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	err := errors.Join(json.NewEncoder(zip).Encode(value), zip.Close())
	return out.Bytes(), err
}

// Stored is what Store has kept.
type Stored struct {
	Map   *versionmap.Map
	files map[string][]byte
}

// ReadStored fails if no poll has succeeded yet.
func ReadStored(ctx context.Context, c client.Reader) (*Stored, error) {
	cm := &corev1.ConfigMap{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: StoredName}, cm); err != nil {
		return nil, err
	}
	return ParseStored(cm)
}

// ParseStored is for the ConfigMap of a watch.
func ParseStored(cm *corev1.ConfigMap) (*Stored, error) {
	s := &Stored{files: cm.BinaryData}
	data, err := s.read(mapKey)
	if err == nil {
		s.Map, err = versionmap.Decode(data)
	}
	if err != nil {
		return nil, fmt.Errorf("read the map in ConfigMap %s: %w", StoredName, err)
	}
	return s, nil
}

// Release returns the installed release or one that was on offer, if it is kept.
func (s *Stored) Release(version string) (stop channel.Stop, found bool) {
	data, err := s.read(releaseKey(version))
	return stop, err == nil && json.Unmarshal(data, &stop) == nil && stop.Release != nil
}

func (s *Stored) read(key string) ([]byte, error) {
	zip, err := gzip.NewReader(bytes.NewReader(s.files[key]))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(zip, maxStored))
}
