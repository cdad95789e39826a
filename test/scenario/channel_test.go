package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
	"github.com/shturval-updater/shturval-updater/test/binaries"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func TestChannelPollsAndNamesWhatIsWrong(t *testing.T) {
	c := start(t, sandbox.Options{Mirror: testregistry.Options{TLS: true, Username: "ops", Password: "secret"}})
	ch := c.awaitChannel(v1.ReasonUpToDate)
	if wait := ch.Status.NextSyncTime.Sub(ch.Status.LastSyncTime.Time); wait.Round(time.Minute) != 6*time.Hour {
		t.Errorf("the next poll is in %s, want 6h", wait)
	}
	c.contains(c.sh("stm update list"), "The cluster is up to date.")

	t.Log("Any label polls, and only ours are taken.")
	c.load("2.14.1")
	c.sh("kubectl -n shturval-update-system label updatechannel shturval-update team=ops")
	c.awaitChannel(v1.ReasonUpdatesAvailable, "Available: 2.14.1")
	for _, version := range []string{"2.14.2", "2.15.0"} {
		c.load(version)
		c.label()
		ch = c.awaitChannel(v1.ReasonUpdatesAvailable, "Available: "+version)
	}
	c.equal("labels", fmt.Sprint(ch.Labels), "map[team:ops]")
	var offers []string
	for _, a := range ch.Status.Available {
		offers = append(offers, fmt.Sprint(a.Version, " ", a.Kubernetes, " ", a.Route))
	}
	c.equal("offers", strings.Join(offers, ", "), "2.15.0 1.34.3 [2.15.0], 2.14.2 1.33.4 [2.14.2], 2.14.1 1.33.4 [2.14.1]")
	const dates = "kubectl -n shturval-update-system get updatechannel -o 'jsonpath={..firstOffered}'"
	firstOffered := c.sh(dates)
	c.contains(c.sh("stm update refresh"), "2.15.0    1.34.3       2.14.0 -> 2.15.0")

	t.Log("After a failure it retries by itself, within minutes.")
	c.Registry.Stop()
	c.refused("stm update refresh", v1.ReasonRegistryUnreachable)
	ch = c.awaitChannel(v1.ReasonRegistryUnreachable)
	if wait := ch.Status.NextSyncTime.Sub(ch.Status.LastSyncTime.Time); wait > 5*time.Minute || len(ch.Status.Available) > 0 {
		t.Errorf("the next poll is in %s, with the offers %v", wait, ch.Status.Available)
	}
	c.must(c.Registry.Restart())
	c.awaitChannel(v1.ReasonUpdatesAvailable)
	c.equal("the dates of the first offers", c.sh(dates), firstOffered)

	_, otherKey, err := c.Samples.GenerateKey(t.Context(), t.TempDir())
	c.must(err)
	c.sh("kubectl -n shturval-update-system create secret docker-registry wrong --docker-server %s --docker-username ops --docker-password guess", c.Registry.Host)
	good, err := json.Marshal(ch.Spec)
	c.must(err)
	for _, tt := range []struct{ spec, reason, word string }{
		{`{"pullSecret":"wrong"}`, v1.ReasonCredentialsRefused, c.Registry.Host},
		{`{"pullSecret":"absent"}`, v1.ReasonInvalidChannel, "absent does not exist"},
		{`{"caBundle":null}`, v1.ReasonTLSFailed, "certificate"},
		{`{"channel":"beta"}`, v1.ReasonMapMissing, `"beta"`},
		{`{"publicKeys":["nonsense"]}`, v1.ReasonInvalidChannel, "publicKeys"},
		{`{"publicKeys":[` + c.quoteFile(otherKey) + `]}`, v1.ReasonSignatureNotTrusted, "stable-5"},
		{`{"publicKeys":[` + c.quoteFile(otherKey) + `,` + c.quoteFile(c.Samples.PublicKey) + `]}`, v1.ReasonUpdatesAvailable, "2.15.0"},
	} {
		c.patchChannel(tt.spec)
		c.awaitChannel(tt.reason, tt.word)
		c.patchChannel(string(good))
	}

	c.sh(`kubectl -n shturval-update-system patch configmap shturval-update-record -p '{"data":{"currentVersion":"2.12.0"}}'`)
	c.awaitChannel(v1.ReasonInstalledVersionUnknown, "2.12.0")

	c.patchChannel(`{"suspend":true}`)
	c.awaitChannel(v1.ReasonSuspended)

	t.Log("A deleted channel is seeded again.")
	c.sh("kubectl -n shturval-update-system delete updatechannel shturval-update")
	c.awaitChannel(v1.ReasonInstalledVersionUnknown, "2.12.0")
}

func (c cluster) quoteFile(path string) string {
	text, err := os.ReadFile(path)
	c.must(err)
	return fmt.Sprintf("%q", text)
}

func (c cluster) crane(format string, args ...any) string {
	c.t.Helper()
	crane, err := binaries.Tool(c.t.Context(), "crane")
	c.must(err)
	return c.sh("%s %s", crane, fmt.Sprintf(format, args...))
}

// untag removes a tag from the mirror's storage, as whoever runs the mirror can.
func (c cluster) untag(repository, tag string) {
	c.t.Helper()
	dir := filepath.Join(c.Registry.Dir, "docker/registry/v2/repositories/platform", repository, "_manifests/tags", tag)
	_, err := os.Stat(dir)
	c.must(err)
	c.must(os.RemoveAll(dir))
}

// layerOf returns the last layer of an image for one platform in the mirror.
func (c cluster) layerOf(image string) digest.Digest {
	var index ocispec.Index
	c.must(json.Unmarshal([]byte(c.crane(`manifest "$MIRROR/%s"`, image)), &index))
	var manifest ocispec.Manifest
	c.must(json.Unmarshal([]byte(c.crane(`manifest "$MIRROR/%s@%s"`, image, index.Manifests[0].Digest)), &manifest))
	return manifest.Layers[len(manifest.Layers)-1].Digest
}

func TestTamperedMirrorChangesNothing(t *testing.T) {
	c := start(t, sandbox.Options{})
	direct, err := client.New(c.Config, client.Options{})
	c.must(err)
	snapshot := func() string {
		rec, err := record.Load(t.Context(), direct)
		c.must(err)
		rec.Failures = nil // It is meant to remember those.
		stored, err := json.Marshal(rec)
		c.must(err)
		return c.releases() + c.nodes() + fmt.Sprint(c.HostTasks(), rec.Current, rec.Floor()) + string(stored)
	}
	c.awaitStartUp()
	before := snapshot()
	named := func(version, reason string, words ...string) {
		t.Helper()
		c.label()
		c.eventually(func(ctx context.Context) error {
			out, _ := c.Run(ctx, "stm", "update", "list", "-o", "json")
			var status v1.ShturvalUpdateChannelStatus
			if err := json.Unmarshal([]byte(out), &status); err != nil {
				return err
			}
			for _, u := range status.Unavailable {
				if u.Version == version && u.Reason == reason && strings.Contains(u.Message, words[0]) {
					return nil
				}
			}
			return matches(status.Conditions, reason, words)
		})
		c.ask(version)
		c.awaitUpdate(v1.PhaseBlocked, reason, words...)
		c.equal("the cluster", snapshot(), before)
		c.patchUpdate(`{"version":null}`)
		c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate)
	}

	t.Log("A mistyped version starts nothing, and can be corrected downwards.")
	c.refused("stm update start 2.51.0 --yes", "2.51.0 is not on offer")
	c.ask("2.51.0")
	c.awaitUpdate(v1.PhaseBlocked, v1.ReasonTargetUnknown, "2.51.0")
	c.ask("2.14.0")
	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate)

	t.Log("One blob is missing. It belongs to an image that only a hook uses.")
	c.load("2.15.0")
	blob := c.layerOf("samples/web-migrate:2.15.0")
	c.must(c.Registry.DeleteBlob(blob))
	named("2.15.0", v1.ReasonReleaseIncomplete, blob.String())
	c.load("2.15.0")

	t.Log("An old release is served under a new tag.")
	c.crane(`tag "$MIRROR/shturval/release:2.14.0" 2.14.2`)
	named("2.14.2", v1.ReasonContentMismatch, "2.14.2", "2.14.0")

	t.Log("A release is signed with an unknown key, while a trusted map lists it.")
	key, _, err := c.Samples.GenerateKey(t.Context(), t.TempDir())
	c.must(err)
	patch := `{version: 2.14.3, kubernetes: 1.33.4, from: "2.14.0"}`
	c.publish(samples.Release{Version: "2.14.3", ReleaseYAML: emptyRelease, VersionsYAML: versionMap(6, patch), PrivateKey: key})
	named("2.14.3", v1.ReasonSignatureNotTrusted, "stable-6")
	withdrawn := `{version: 2.14.4, kubernetes: 1.33.4, from: "2.14.0", withdrawn: "loses ingress rules"}`
	c.publish(samples.Release{Version: "2.14.5", ReleaseYAML: emptyRelease,
		VersionsYAML: versionMap(7, patch, withdrawn, `{version: 2.14.5, kubernetes: 1.33.4, from: "2.14.0"}`)})
	named("2.14.3", v1.ReasonSignatureNotTrusted, "2.14.3")
	named("2.14.4", v1.ReasonReleaseWithdrawn, "loses ingress rules")

	t.Log("An older map is replayed, also to a channel that was made anew.")
	c.untag("shturval/channel", "stable-7")
	c.untag("shturval/channel", "stable-6")
	named("2.15.0", v1.ReasonMapReplayed, "revision 5", "revision 7")
	c.sh("kubectl -n shturval-update-system get updatechannel shturval-update -o json | kubectl replace --force -f -")
	named("2.15.0", v1.ReasonMapReplayed, "revision 5", "revision 7")
	c.sh("kubectl -n shturval-update-system delete configmap shturval-update-revisions")
	c.contains(c.sh("stm update refresh"), "2.14.0 -> 2.15.0")

	t.Log("A namespace that refuses privileged pods is found before anything changes.")
	c.sh("kubectl label namespace shturval-update-system pod-security.kubernetes.io/enforce=baseline")
	c.awaitOutput("", ours+"run probe --image none --privileged --dry-run=server 2>&1 | grep -q PodSecurity")
	c.refused("stm update start 2.15.0 --yes", v1.ReasonNodePodRefused, "PodSecurity")
	c.equal("the cluster", snapshot(), before)
}
