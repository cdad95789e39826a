package install

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

func TestKubeadmIsSentToTheMirror(t *testing.T) {
	for name, tt := range map[string]struct{ before, after string }{
		"as kubeadm init leaves it": {
			"{imageRepository: registry.k8s.io, dns: {}, etcd: {local: {dataDir: /d}}, future: [1]}",
			"{imageRepository: m.example/p, dns: {imageRepository: m.example/p}, etcd: {local: {dataDir: /d}}, future: [1]}",
		},
		"overrides follow": {
			"{dns: {imageRepository: a.example}, etcd: {local: {imageRepository: b.example}}}",
			"{imageRepository: m.example/p, dns: {imageRepository: m.example/p}, etcd: {local: {imageRepository: m.example/p}}}",
		},
		"pinned tags stay where they are": {
			"{dns: {imageTag: v1}, etcd: {local: {imageTag: v2}}}",
			"{imageRepository: m.example/p, dns: {imageTag: v1, imageRepository: registry.k8s.io/coredns}, etcd: {local: {imageTag: v2, imageRepository: registry.k8s.io}}}",
		},
		"a pinned tag in a registry of their own": {
			"{imageRepository: a.example, dns: {imageTag: v1}}",
			"{imageRepository: m.example/p, dns: {imageTag: v1, imageRepository: a.example}}",
		},
		"no DNS and external etcd": {
			"{dns: {disabled: true}, etcd: {external: {endpoints: [e]}}}",
			"{imageRepository: m.example/p, dns: {disabled: true}, etcd: {external: {endpoints: [e]}}}",
		},
		"right already": {"{imageRepository: m.example/p/}", "{imageRepository: m.example/p/}"},
	} {
		t.Run(name, func(t *testing.T) {
			edits := func(text string) []Edit {
				var config kubeadm.Config
				if err := yaml.Unmarshal([]byte(text), &config); err != nil {
					t.Fatal(err)
				}
				return kubeadmEdits(config, "m.example/p")
			}
			got, err := editKubeadm(tt.before, edits(tt.before))
			if want, _ := editKubeadm(tt.after, nil); err != nil || got != want {
				t.Errorf("got %v:\n%s\nwant:\n%s", err, got, want)
			}
			if again := edits(got); len(again) > 0 {
				t.Errorf("a second run changes %v", again)
			}
		})
	}
}
