package host

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestWithExcluded(t *testing.T) {
	for name, tt := range map[string]struct{ config, want string }{
		"no file":           {"", "[main]\nexcludepkgs=kubelet\n"},
		"no setting":        {"[main]\ngpgcheck=1\n", "[main]\nexcludepkgs=kubelet\ngpgcheck=1\n"},
		"others excluded":   {"[main]\nexcludepkgs = kernel*, vim\n  nano\n", "[main]\nexcludepkgs=kubelet,kernel*, vim\n  nano\n"},
		"the last counts":   {"[main]\nexcludepkgs=kubelet\nexcludepkgs=vim\n", "[main]\nexcludepkgs=kubelet\nexcludepkgs=kubelet,vim\n"},
		"already excluded":  {"[main]\nexcludepkgs=vim kubelet\n", "[main]\nexcludepkgs=vim kubelet\n"},
		"a similar name":    {"[main]\nexcludepkgs=kubelet-cni\n", "[main]\nexcludepkgs=kubelet,kubelet-cni\n"},
		"a comment":         {"[main]\n#excludepkgs=kubelet\n", "[main]\nexcludepkgs=kubelet\n#excludepkgs=kubelet\n"},
		"in one repository": {"[main]\n[k8s]\nexcludepkgs=kubelet\n", "[main]\nexcludepkgs=kubelet\n[k8s]\nexcludepkgs=kubelet\n"},
	} {
		got := withExcluded(tt.config, []string{"kubelet"})
		if again := withExcluded(got, []string{"kubelet"}); got != tt.want || again != got {
			t.Errorf("%s: got %q and then %q, want %q", name, got, again, tt.want)
		}
	}
}

func TestSavedManifestsAreOfThisTask(t *testing.T) {
	root, began := t.TempDir(), time.Now().Add(-time.Hour)
	save := func(dir, pod string, at time.Time) string {
		file := filepath.Join(root, dir, pod+".yaml")
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(filepath.Dir(file), at, at); err != nil {
			t.Fatal(err)
		}
		return file
	}
	save("backup-1", "kube-scheduler", began.Add(-time.Minute))
	save("backup-2", "kube-apiserver", began.Add(time.Minute))
	want := map[string]string{"etcd": save("backup-2", "etcd", began.Add(time.Minute)), "kube-apiserver": save("backup-3", "kube-apiserver", began.Add(2*time.Minute))}
	if got := savedManifests(filepath.Join(root, "backup-*"), began); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestARetryNeverLowersTheControlPlane(t *testing.T) {
	for tag, want := range map[string]bool{"v1.33.4": false, "v1.34.3": false, "v1.34.10": true, "v1.35.0": true} {
		if got := isNewer([]byte("    image: mirror:5000/kube-apiserver:"+tag+"\n"), "1.34.3"); got != want {
			t.Errorf("isNewer(%s) = %t", tag, got)
		}
	}
}

func TestAFailureEndsInTheTailOfTheOutput(t *testing.T) {
	var log strings.Builder
	err := machine{Log: &log}.run(t.Context(), "sh", "-c", "seq 100000; echo the cause >&2; exit 3")
	if err == nil || !strings.HasSuffix(err.Error(), "100000\nthe cause") || len(err.Error()) > outputTail+200 || !strings.HasPrefix(log.String(), "1\n2\n") {
		t.Errorf("got %v, and a log of %d bytes", err, log.Len())
	}
}
