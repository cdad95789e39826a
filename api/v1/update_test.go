package v1_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func (s server) newUpdate(t *testing.T) *v1.ShturvalUpdate {
	u := &v1.ShturvalUpdate{ObjectMeta: named(v1.Name)}
	s.create(t, u)
	return u
}

func (s server) setFloor(t *testing.T, u *v1.ShturvalUpdate, floor string) {
	t.Helper()
	u.Status.Floor = floor
	ok(t, s.Status().Update(t.Context(), u))
}

func (s server) tryVersion(t *testing.T, u *v1.ShturvalUpdate, version string) error {
	return s.try(t, u, fmt.Sprintf(`"version":%q`, version))
}

// The controllers dereference these durations, so no way of leaving them out may make them nil.
func (s server) testUpdateDefaults(t *testing.T) {
	u := s.newUpdate(t)
	check := func(when string) {
		for field, d := range map[string]struct {
			got  *metav1.Duration
			want time.Duration
		}{
			"nodes.timeout": {u.Spec.Nodes.Timeout, 30 * time.Minute},
			"nodes.soak":    {u.Spec.Nodes.Soak, time.Minute},
			"drain.timeout": {u.Spec.Drain.Timeout, 30 * time.Minute},
			"helmTimeout":   {u.Spec.HelmTimeout, 10 * time.Minute},
		} {
			if d.got == nil || d.got.Duration != d.want {
				t.Errorf("%s: %s = %v, want %s", when, field, d.got, d.want)
			}
		}
	}
	check("when created")
	if u.Status.ObservedGeneration != -1 {
		t.Errorf("observedGeneration = %d, want -1, which GitOps tools read as not answered yet", u.Status.ObservedGeneration)
	}
	u.Spec = v1.ShturvalUpdateSpec{}
	ok(t, s.Update(t.Context(), u))
	check("after the spec was removed")
}

func (s server) testUpdateFields(t *testing.T) {
	u := s.newUpdate(t)
	s.setFloor(t, u, "2.14.0")
	const threeNumbers = "must be a version of three numbers"
	for spec, want := range map[string]string{
		`"version":"2.15.0"`:                   "",
		`"version":"v2.15.0-rc.1"`:             "",
		`"version":null`:                       "",
		`"version":"2.15"`:                     threeNumbers,
		`"version":"latest"`:                   threeNumbers,
		`"version":"2.015.0"`:                  threeNumbers,
		`"version":"2.15.0+build"`:             threeNumbers,
		`"version":"2.15.0\n"`:                 threeNumbers,
		`"version":"2.99999999999999999999.0"`: threeNumbers,
		`"version":2.15`:                       "must be of type string",

		`"helmTimeout":"1s"`:          "",
		`"helmTimeout":"999ms"`:       "1s or more",
		`"helmTimeout":"1d"`:          "1s or more",
		`"nodes":{"timeout":"1h30m"}`: "",
		`"nodes":{"timeout":"0s"}`:    "1s or more",
		`"nodes":{"soak":"0s"}`:       "",
		`"nodes":{"soak":"-1s"}`:      "must be a duration",
		`"nodes":{"soak":""}`:         "must be a duration",
		`"drain":{"timeout":"1s"}`:    "",
		`"drain":{"timeout":"0s"}`:    "1s or more",
		`"drain":{"timeout":"30"}`:    "1s or more",

		`"kubeadm":{"patchesDir":"/etc/patches","ignorePreflightErrors":["Port-6443"]}`: "",
		`"kubeadm":{"patchesDir":"patches"}`:                                            "spec.kubeadm.patchesDir",
		`"kubeadm":{"ignorePreflightErrors":["Swap,Mem"]}`:                              "spec.kubeadm.ignorePreflightErrors[0]",

		`"services":[{"name":"web","releaseName":"my.web","namespace":"shop"}]`: "",
		`"services":[{"name":"web"},{"name":"web","exclude":true}]`:             "Duplicate value",
		`"services":[{"name":"web","releaseName":"Web"}]`:                       "spec.services[0].releaseName",
		`"services":[{"name":"web","namespace":"a.b"}]`:                         "spec.services[0].namespace",
	} {
		wantRefusal(t, spec, s.try(t, u, spec), want)
	}
}

func (s server) testDowngrades(t *testing.T) {
	u := s.newUpdate(t)
	for _, tt := range []struct {
		floor, version string
		refused        bool
	}{
		{"", "0.0.1", false},
		{"2.14.0", "2.14.0", false},
		{"2.14.0", "v2.14.0", false},
		{"2.14.0", "v2.13.9", true},
		{"2.9.0", "2.10.0", false},
		{"2.10.0", "2.9.0", true},
		{"2.15.0", "2.15.0-rc.1", true},
		{"2.15.0", "2.15.1-rc.1", false},
		{"2.15.0-rc.1", "2.15.0", false},
		{"2.15.0-rc.1", "2.15.0-rc.2", false},
		{"2.15.0-rc.1", "2.14.9", true},
	} {
		s.setFloor(t, u, tt.floor)
		want := ""
		if tt.refused {
			want = fmt.Sprintf("downgrade refused: %s is below %s", tt.version, tt.floor)
		}
		wantRefusal(t, tt.version+" on "+tt.floor, s.tryVersion(t, u, tt.version), want)
	}
}

func (s server) testDowngradesAgreeWithSemver(t *testing.T) {
	u := s.newUpdate(t)
	// Few numbers make ties common, and these sort differently as text.
	number := rapid.SampledFrom([]uint64{2, 10, 0, 9, 999999999999999999})
	plain := rapid.Custom(func(r *rapid.T) *semver.Version {
		return semver.New(number.Draw(r, "major"), number.Draw(r, "minor"), number.Draw(r, "patch"), "", "")
	})
	rapid.Check(t, func(r *rapid.T) {
		floor, version := plain.Draw(r, "floor"), plain.Draw(r, "version")
		s.setFloor(t, u, floor.String())
		err := s.tryVersion(t, u, rapid.SampledFrom([]string{"", "v"}).Draw(r, "prefix")+version.String())
		if (err != nil) != version.LessThan(floor) || err != nil && !strings.Contains(err.Error(), "downgrade refused") {
			r.Fatalf("%s on the floor %s: got error %v", version, floor, err)
		}
	})
}

func (s server) testMistypedVersion(t *testing.T) {
	u := s.newUpdate(t)
	s.setFloor(t, u, "2.14.0")
	for _, version := range []string{"21.5.0", "2.15.0", "2.14.0", ""} {
		u.Spec.Version = version
		ok(t, s.Update(t.Context(), u))
	}
	wantRefusal(t, "a downgrade by way of no version", s.tryVersion(t, u, "2.13.0"), "downgrade refused")
}

func (s server) testPassedVersion(t *testing.T) {
	u := s.newUpdate(t)
	u.Spec.Version = "2.14.0"
	ok(t, s.Update(t.Context(), u))
	s.setFloor(t, u, "2.15.0")
	s.setFloor(t, u, "2.16.0")
	wantRefusal(t, "another field", s.try(t, u, `"helmTimeout":"20m"`), "")
	wantRefusal(t, "a higher version below the floor", s.tryVersion(t, u, "2.15.0"), "downgrade refused")

	// kubectl replace sends no status.
	u.Spec.Version, u.Status = "2.15.0", v1.ShturvalUpdateStatus{}
	wantRefusal(t, "a replacement without the floor", s.Update(t.Context(), u), "downgrade refused")
}
