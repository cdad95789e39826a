//go:build linux

package host

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	ggcr "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/internal/base/shell"
	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/release/addon"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

// upgrade is a pair of real versions, with a gate that only the older has, one that the newer has locked to true, and a flag that only the older kubelet has.
type upgrade struct{ from, to, removedGate, lockedGate, removedFlag string }

var upgrades = slices.DeleteFunc([]upgrade{
	{"1.33.4", "1.34.3", "PodDisruptionConditions", "NodeSwap", "--register-schedulable"},
	{"1.36.8", "1.37.2", "SidecarContainers", "NodeSwap", "--containerd-namespace"},
}, func(u upgrade) bool { return !slices.Contains(binaries.Tried(), u.to) })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTrial(t *testing.T, version string) trial {
	return trial{task: hosttask.Task{Version: version, Node: "cp"}, binaries: must(binaries.Kubernetes(t.Context(), version)), scratch: t.TempDir()}
}

// expectVerdict takes "", "refused: PART" or "untried: PART".
func expectVerdict(t *testing.T, want string, outcomes ...error) {
	t.Helper()
	var message strings.Builder
	got := ""
	if err := verdict(outcomes, &message); err != nil {
		got = "refused: " + err.Error()
	} else if untried, is := strings.CutPrefix(message.String(), hosttask.NotTried); is {
		got = "untried: " + untried
	}
	kind, part, _ := strings.Cut(want, " ")
	if (got == "") != (want == "") || !strings.HasPrefix(got, kind) || !strings.Contains(got, part) || strings.Contains(got, "hunter2") {
		t.Errorf("got %q, want %q and no secret", got, want)
	}
}

func TestTheNewKubeletIsTriedOnTheNodesSettings(t *testing.T) {
	const config = "---\n{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, failCgroupV1: false, staticPodURLHeader: {Token: [hunter2]}, %s}"
	for _, u := range upgrades {
		removed := "featureGates: {" + u.removedGate + ": true}"
		for name, tt := range map[string]struct{ now, future, dropIn, flag, want string }{
			"healthy":                      {},
			"a removed flag":               {flag: u.removedFlag + "=true", want: "refused: unknown flag: " + u.removedFlag},
			"a removed gate as a flag":     {flag: "--feature-gates=" + u.removedGate + "=true", want: "refused: " + u.removedGate},
			"a removed gate in a drop-in":  {dropIn: removed, want: "refused: " + u.removedGate},
			"a gate that kubeadm brings":   {future: removed, want: "refused: " + u.removedGate},
			"a gate that kubeadm removes":  {now: removed},
			"a locked gate":                {future: "featureGates: {" + u.lockedGate + ": false}", want: "refused: " + u.lockedGate},
			"an invalid value":             {future: "imageGCHighThresholdPercent: 101", want: "refused: imageGCHighThresholdPercent"},
			"a log in JSON":                {future: "logging: {format: json}, imageGCHighThresholdPercent: 101", want: "refused: imageGCHighThresholdPercent"},
			"healthy with a log in JSON":   {future: "logging: {format: json}"},
			"a trial that neither passes":  {flag: "--no-such-flag=hunter2", want: "untried: does not pass either"},
			"the kubelet has its own lock": {flag: "--lock-file=LOCK"},
		} {
			t.Run(u.to+"/"+name, func(t *testing.T) {
				t.Setenv("PATH", "") // No systemd of this machine is asked.
				tr, k := newTrial(t, u.to), kubelet{binary: newTrial(t, u.from).binary("kubelet"), dir: t.TempDir()}
				for file, text := range map[string]string{k.file(configFile): tt.now, filepath.Join(tr.dryRunDir(), configFile): tt.future, k.file("d/1.conf"): tt.dropIn} {
					ok(t, os.MkdirAll(filepath.Dir(file), 0o700))
					ok(t, os.WriteFile(file, fmt.Appendf(nil, config, text), 0o600))
				}
				args := append([]string{"--config", k.file(configFile), "--config-dir=" + k.file("d"), "--cert-dir=" + k.file("pki")},
					strings.Fields(strings.Replace(tt.flag, "LOCK", k.file("lock"), 1))...)
				expectVerdict(t, tt.want, tr.kubelet(t.Context(), k, args))
				if left := must(os.ReadDir(k.dir)); len(left) != 2 {
					t.Errorf("the trial has written beside the kubelet's files: %v", left)
				}
			})
		}
	}
}

func TestThePauseFlagCountsOnlyOutsideKubeadmsFile(t *testing.T) {
	n := newNode(t, "1.37.2", "")
	defaults := filepath.Join(n.Dir, "defaults")
	script(t, filepath.Join(n.bin, "systemctl"), fmt.Sprintf(`echo '%s (ignore_errors=yes)'; echo '%s (ignore_errors=yes)'`, n.file(flagsFile), defaults))
	for text, want := range map[string]bool{"": false, "# " + oldFlags: false, oldFlags: true} {
		ok(t, os.WriteFile(defaults, []byte(text), 0o600))
		if got := unitHasPauseFlag(t.Context(), n.kubelet); got != want {
			t.Errorf("with %q: got %t", text, got)
		}
	}
}

func TestTheNewControlPlaneIsTriedOnItsFutureFlags(t *testing.T) {
	for _, u := range upgrades {
		argument := func(section, name, value string) string {
			return fmt.Sprintf("%s: {extraArgs: [{name: %s, value: %q}]}", section, name, value)
		}
		for name, tt := range map[string]struct{ config, patch, want string }{
			"healthy":                    {config: argument("apiServer", "secure-port", "$(PORT)") + "\nfeatureGates: {EtcdLearnerMode: true}"},
			"a removed gate":             {config: argument("apiServer", "feature-gates", u.removedGate+"=true"), want: "refused: " + u.removedGate},
			"a locked gate":              {config: argument("scheduler", "feature-gates", u.lockedGate+"=false"), want: "refused: " + u.lockedGate},
			"the controllers' gate":      {config: argument("controllerManager", "feature-gates", u.removedGate+"=true"), want: "refused: kube-controller-manager v" + u.to},
			"a flag from a patch":        {patch: `[{"op":"add","path":"/spec/containers/0/command/-","value":"--gone=hunter2"}]`, want: "refused: unknown flag: --gone"},
			"a value that is not quoted": {config: argument("scheduler", "secure-port", "hunter2"), want: "untried: kube-scheduler"},
			"a broken configuration":     {config: "networking: {serviceSubnet: none}", want: "untried: the control plane"},
		} {
			t.Run(u.to+"/"+name, func(t *testing.T) {
				tr := newTrial(t, u.to)
				for _, component := range controlPlanePods[1:] {
					tr.task.Images = append(tr.task.Images, hosttask.Image{Ref: "mirror/" + component + ":v" + u.to})
				}
				if tt.patch != "" {
					tr.task.PatchesDir = t.TempDir()
					ok(t, os.WriteFile(filepath.Join(tr.task.PatchesDir, "kube-scheduler+json.json"), []byte(tt.patch), 0o600))
				}
				expectVerdict(t, tt.want, tr.controlPlane(t.Context(), controlPlane{
					config:   "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v" + u.from + "\ncertificatesDir: " + t.TempDir() + "\n" + tt.config,
					endpoint: "192.0.2.1:6443", runtime: "unix://" + filepath.Join(tr.scratch, "no.sock"),
					fetch: func(_ context.Context, image hosttask.Image, file string) error {
						component, _ := componentOf(image)
						return os.Symlink(tr.binary(component), file)
					},
				})...)
			})
		}
	}
}

func TestEtcdIsTriedOnItsFlags(t *testing.T) {
	tr, etcd := trial{scratch: t.TempDir()}, must(binaries.Tool(t.Context(), "etcd"))
	cp := controlPlane{fetch: func(_ context.Context, _ hosttask.Image, file string) error { return os.Symlink(etcd, file) }}
	for flag, want := range map[string]string{"--snapshot-count=5": "", "--experimental-gone=hunter2": "refused: not defined: -experimental-gone"} {
		manifest := filepath.Join(tr.scratch, "etcd.yaml")
		ok(t, os.WriteFile(manifest, fmt.Appendf(nil, "spec: {containers: [{command: [etcd, %q, %q]}]}", "--data-dir="+t.TempDir(), flag), 0o600))
		expectVerdict(t, want, tr.component(t.Context(), cp, hosttask.Image{Ref: "mirror/etcd:3"}, manifest))
	}
}

func TestKubeadmsImagesAreComparedWithTheReleases(t *testing.T) {
	for _, u := range upgrades {
		tr := newTrial(t, u.to)
		tr.task.Images = []hosttask.Image{{Ref: "mirror:5000/p/kube-proxy:v" + u.from}, {Ref: "mirror:5000/p/kube-proxy:v" + u.to}}
		expectVerdict(t, "", tr.images(t.Context()))
		tr.task.Images = append(tr.task.Images, hosttask.Image{Ref: "mirror:5000/p/coredns:v1.0.0"})
		expectVerdict(t, "refused: wants the image coredns:v1.1", tr.images(t.Context()))
	}
}

func TestKubeadmHasThePhasesThatAreSkipped(t *testing.T) {
	own := []addon.Addon{{Name: addon.KubeProxy, Treatment: addon.ImageOnly}, {Name: addon.CoreDNS, Treatment: addon.LeftAlone}}
	for _, u := range upgrades {
		for _, version := range []string{u.from, u.to} {
			for _, task := range []hosttask.Task{{Action: hosttask.ControlPlane, First: true}, {Action: hosttask.ControlPlane}, {Action: hosttask.Kubelet}} {
				task.Version = "1.35.0"
				args := kubeadmArgs(task, own)
				help := must(newTrial(t, version).run(t.Context(), nil, newTrial(t, version).binary("kubeadm"), args[0], args[1], "--help"))
				skipped := strings.Split(shell.FlagValue(args, "--skip-phases"), ",")
				for _, phase := range skipped {
					if !regexp.MustCompile(`(?m)^` + strings.Replace(phase, "/", ` .*\n(  /.*\n)*  /`, 1) + ` `).MatchString(help) {
						t.Errorf("kubeadm %s %s has no phase %s:\n%s", version, args[:2], phase, help)
					}
				}
				if !slices.Contains(skipped, "addon/coredns") || !slices.Contains(skipped, "addon/kube-proxy") {
					t.Errorf("%q does not spare both add-ons", args)
				}
			}
		}
	}
}

func TestABinaryIsTakenFromItsImage(t *testing.T) {
	layer := func(kind compression.Compression, mediaType types.MediaType, file, text string) ggcr.Layer {
		var packed bytes.Buffer
		archive := tar.NewWriter(&packed)
		ok(t, archive.WriteHeader(&tar.Header{Name: file, Mode: 0o755, Size: int64(len(text))}))
		must(io.WriteString(archive, text))
		ok(t, archive.Close())
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
		return must(tarball.LayerFromOpener(open, tarball.WithCompression(kind), tarball.WithMediaType(mediaType)))
	}
	image := func(architecture string, layers ...ggcr.Layer) mutate.IndexAddendum {
		return mutate.IndexAddendum{
			Add:        must(mutate.AppendLayers(mutate.MediaType(empty.Image, types.OCIManifestSchema1), layers...)),
			Descriptor: ggcr.Descriptor{Platform: &ggcr.Platform{OS: "linux", Architecture: architecture}},
		}
	}
	index := mutate.AppendManifests(empty.Index,
		image("s390x", layer(compression.GZip, types.OCILayer, "usr/local/bin/etcd", "foreign")),
		image(runtime.GOARCH, layer(compression.GZip, types.OCILayer, "usr/local/bin/etcd", "covered"),
			layer(compression.ZStd, types.OCILayerZStd, "usr/local/bin/etcd", "wanted"), layer(compression.GZip, types.DockerLayer, "usr/local/bin/etcdctl", "other")))
	server := testregistry.Start(t, testregistry.Options{})
	mirror := must(registry.New(registry.Options{Location: server.Host + "/p", PlainHTTP: true}))
	defer mirror.Close()
	file, pin := filepath.Join(t.TempDir(), "binary"), digest.Digest(must(index.Digest()).String())
	for _, component := range []string{"etcd", "pause"} {
		ok(t, remote.WriteIndex(must(name.ParseReference(server.Host+"/p/"+component+":3")), index))
	}
	ok(t, fetchBinary(t.Context(), mirror, hosttask.Image{Ref: "registry.k8s.io/etcd:3", Digest: pin}, file))
	if got := contentOf(file); got != "wanted" {
		t.Errorf("got the binary %q", got)
	}
	if err := fetchBinary(t.Context(), mirror, hosttask.Image{Ref: "registry.k8s.io/pause:3", Digest: pin}, file); !errors.Is(err, errNoBinary) {
		t.Errorf("got %v for an image without the binary", err)
	}
}

func TestAStaticPodThatTheNewKubeletDropsIsRefused(t *testing.T) {
	const account, gate = "serviceAccountName: vip", "--feature-gates=PreventStaticPodAPIReferences=false"
	for _, tt := range []struct{ from, to, flag, file, spec, want string }{
		{"1.33.4", "1.34.3", "", "vip.yaml", account, "refused: vip.yaml, which refers to a ServiceAccount"},
		{"1.33.4", "1.36.8", "", "vip.yaml", "imagePullSecrets: [{name: mirror}]", "refused: a Secret"},
		{"1.36.8", "1.37.2", gate, "vip.yaml", account, "refused: a ServiceAccount"},
		{"1.33.4", "1.34.3", "", "vip.yaml", "containers: [{env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}]", ""},
		{"1.33.4", "1.34.3", "", ".vip.yaml", account, ""},
		{"1.33.4", "1.33.9", "", "vip.yaml", account, ""},
		{"1.35.1", "1.36.8", gate, "vip.yaml", account, ""},
		{"1.36.8", "1.37.2", "", "vip.yaml", account, ""},
	} {
		n, dir := newNode(t, tt.to, ""), t.TempDir()
		script(t, n.kubelet.binary, "echo Kubernetes v"+tt.from)
		ok(t, os.WriteFile(filepath.Join(dir, tt.file), []byte("spec: {"+tt.spec+"}"), 0o600))
		expectVerdict(t, tt.want, trial{task: n.task}.staticPods(t.Context(), n.kubelet, []string{tt.flag}, dir))
	}
}

func TestSubordinateIDsMustEndBelowTheLastID(t *testing.T) {
	for _, tt := range []struct{ version, getsubids, want string }{
		{"1.36.7", "echo 0: kubelet 65536 4294901760", "refused: /etc/subuid"},
		{"1.36.6", "echo 0: kubelet 65536 4294901760", ""},
		{"1.36.7", "echo 0: kubelet 65536 4294836224", ""},
		{"1.36.7", "exit 1", ""},
	} {
		n := newNode(t, tt.version, "")
		script(t, filepath.Join(n.bin, "getsubids"), tt.getsubids)
		expectVerdict(t, tt.want, trial{task: n.task}.subordinateIDs(t.Context()))
	}
}
