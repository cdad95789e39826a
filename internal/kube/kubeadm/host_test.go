package kubeadm

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
)

func TestWhatAHostLacks(t *testing.T) {
	target := version.MustParseSemantic("1.34.3")
	r := Rollout{Target: target, Host: HostState{"containerd": "2.1.4", "runc": "1.3.0", HostRelease: "2.15.0"}}
	const all = "release=2.15.0,runc=1.3.0"
	for _, tt := range []struct {
		name, annotation, runtime string
		replaced                  bool
		want                      string
	}{
		{"untouched", "", "containerd://1.6.20~ds1", false, "containerd=2.1.4," + all},
		{"done", all, "containerd://2.1.4", false, ""},
		{"typed with blanks", "release = v2.15.0, runc=1.3.0 ", "containerd://2.1.4-k3s1", false, ""},
		{"ahead", "release=2.15.1,runc=1.10.0", "containerd://2.2.0", false, ""},
		{"the release before", "release=2.14.0,runc=1.3.0", "containerd://2.1.4", false, "release=2.15.0"},
		{"only the node is believed", "containerd=2.1.4," + all, "containerd://1.7.0", false, "containerd=2.1.4"},
		{"another runtime", all, "cri-o://1.34.0", false, ""},
		{"no versions", "release,runc=yes", "containerd://2.1.4", false, all},
		{"a machine that is replaced", "", "containerd://1.7.0", true, ""},
	} {
		n := Node{Ready: true, Kubelet: target, Host: parseHostState(tt.annotation), Runtime: tt.runtime, Replaced: tt.replaced}
		if got := r.HostLacks(n).String(); got != tt.want || (r.Work(n) == KubeletWork) != (tt.want != "") || (r.Lacks(n, KubeletWork) != "") != (tt.want != "") {
			t.Errorf("%s: lacks %q with work %d, want %q", tt.name, got, r.Work(n), tt.want)
		}
		if n.apply(r.Host); r.Work(n) != NoWork {
			t.Errorf("%s: still lacks %s afterwards", tt.name, r.HostLacks(n))
		}
	}
}
