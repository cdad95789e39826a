package bundle_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
)

// mutate makes a few of the changes that media, editors and people make.
func mutate(random *rand.Rand, data []byte) []byte {
	data = slices.Clone(data)
	tokens := []string{"../", "\x00", "\xff\xff\xff\x7f", "-1", "99999999999999999999", "null", `""`, "[]", "{}", "sha512:", "shturval/release/"}
	for range 1 + random.IntN(3) {
		if len(data) == 0 {
			break
		}
		at, other := random.IntN(len(data)), random.IntN(len(data))
		length := random.IntN(1 + min(1<<random.IntN(11), len(data)-max(at, other)))
		switch token := tokens[random.IntN(len(tokens))]; random.IntN(5) {
		case 0:
			data[at] ^= 1 << random.IntN(8)
		case 1:
			copy(data[at:], token)
		case 2:
			copy(data[at:], data[other:other+length])
		case 3:
			data = slices.Delete(data, at, at+length)
		default:
			data = slices.Insert(data, at, []byte(token)...)
		}
	}
	return data
}

// reindexed changes index.json and the marker that guards it, as somebody who alters a bundle on purpose would.
func reindexed(t *testing.T, data []byte, change func([]byte) []byte) []byte {
	var out bytes.Buffer
	in, archive := tar.NewReader(bytes.NewReader(data)), tar.NewWriter(&out)
	put := func(name string, content []byte) {
		ok(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Format: tar.FormatGNU}))
		must(archive.Write(content))(t)
	}
	for header, err := in.Next(); err == nil; header, err = in.Next() {
		switch content := must(io.ReadAll(in))(t); header.Name {
		case "shturval-bundle.json":
		case "index.json":
			content = change(content)
			put("shturval-bundle.json", fmt.Appendf(nil, `{"formatVersion":1,"index":%q}`, digest.FromBytes(content)))
			put(header.Name, content)
		default:
			put(header.Name, content)
		}
	}
	ok(t, archive.Close())
	return out.Bytes()
}

// Whatever the readers are given, they fail with a message that names a file, or give the signed content.
func TestMutatedBundlesAndVolumes(t *testing.T) {
	t.Parallel()
	o, _ := newChain(t)
	whole, delta, volumes := o.build(), o.delta(), o.download(tempFile(t), volumeSize).Files
	anyBytes := func(random *rand.Rand, data []byte) []byte {
		return mutate(random, data[:min(len(data), 1<<(9+random.IntN(9)))])
	}
	for name, tt := range map[string]struct {
		file   string
		change func(*rand.Rand, []byte) []byte
	}{
		"bundle": {whole, anyBytes},
		"volume": {volumes[0], anyBytes},
		"index": {delta, func(random *rand.Rand, data []byte) []byte {
			return reindexed(t, data, func(index []byte) []byte { return mutate(random, index) })
		}},
	} {
		random, intact, dir := rand.New(rand.NewPCG(1, 2)), read(t, tt.file), filepath.Dir(tt.file)
		want := contents(t, dir)
		for i := range 600 {
			changed := tt.change(random, intact)
			if name != "index" {
				changed = append(changed, intact[min(len(changed), len(intact)):]...)
			}
			ok(t, os.WriteFile(tt.file, changed, 0o600))
			if err := verify(t, dir, o.keys()); err != nil && !strings.Contains(err.Error(), dir) {
				t.Fatalf("%s, case %d: %q names no file", name, i, err)
			} else if err == nil && !sameDocuments(contents(t, dir), want) {
				t.Fatalf("%s, case %d: verified as %s", name, i, must(json.Marshal(contents(t, dir)))(t))
			}
		}
	}
}

func sameDocuments(a, b bundle.Contents) bool {
	return reflect.DeepEqual(a.Releases, b.Releases) && reflect.DeepEqual(a.Maps, b.Maps)
}

func TestTheUnsignedIndexCannotAddATag(t *testing.T) {
	t.Parallel()
	p, m := newPublisher(t), newMirror(t)
	file := p.build()
	ok(t, os.WriteFile(file, reindexed(t, read(t, file), func(index []byte) []byte {
		return bytes.Replace(index, []byte("team/web/1.0"), []byte("team/web/latest"), 1)
	}), 0o600))
	m.load(file)
	if tags := must(m.client.Tags(t.Context(), "team/web"))(t); slices.Contains(tags, "latest") || !slices.Contains(tags, "1.0") {
		t.Errorf("got the tags %v", tags)
	}
}
