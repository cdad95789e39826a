package binaries

import (
	"slices"
	"testing"

	"github.com/Masterminds/semver/v3"
)

func TestEachUseWalksFromMinorToMinor(t *testing.T) {
	for _, use := range []Use{Sandbox, Lab, FullWalk} {
		versions := use.Versions()
		if len(versions) < 2 {
			t.Fatalf("%v is no update", versions)
		}
		for i, next := range versions[1:] {
			if semver.MustParse(next).Minor() != semver.MustParse(versions[i]).Minor()+1 {
				t.Errorf("%s is not the minor after %s", next, versions[i])
			}
		}
	}
}

func TestTheFullWalkEndsInTheLab(t *testing.T) {
	if full, lab := FullWalk.Versions(), Lab.Versions(); !slices.Equal(full[len(full)-len(lab):], lab) {
		t.Errorf("%v does not end in %v, which the tests of both take for their last hop", full, lab)
	}
}

func TestTheSandboxCompilesNoKubernetes(t *testing.T) {
	if versions := Sandbox.Versions(); slices.ContainsFunc(versions, isCompiled) {
		t.Errorf("one of %v would take a quarter of an hour to compile", versions)
	}
}
