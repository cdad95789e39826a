package layouttar

import (
	"os"
	"path/filepath"
	"testing"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFailureToStartKeepsEarlierWork(t *testing.T) {
	spec := VolumeSpec{Path: filepath.Join(t.TempDir(), "file"), ID: "first", Size: 10_000, Limit: minSize}
	first, err := CreateVolumes(spec)
	ok(t, err)
	if _, err := CreateVolumes(spec); err == nil {
		t.Error("two writers share the files")
	}
	_, err = first.WriteAt([]byte("hours of work"), minSize-headerSize-5)
	ok(t, err)
	ok(t, first.Close())

	other := spec
	other.ID = "second"
	second, err := CreateVolumes(other)
	ok(t, err)
	ok(t, second.Abandon())
	ok(t, os.Mkdir(second.parts[1].file.Name(), 0o700))
	if _, err := CreateVolumes(other); err == nil {
		t.Fatal("a folder was taken for a volume")
	}

	first, err = CreateVolumes(spec)
	ok(t, err)
	got := make([]byte, 13)
	if _, err := first.ReadAt(got, minSize-headerSize-5); err != nil || string(got) != "hours of work" {
		t.Errorf("read %q, %v", got, err)
	}
	ok(t, first.Close())
}
