package scenario

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

// The one service of this release needs room for a ConfigMap, and a node with the label gate=open.
const gatedRelease = `{apiVersion: update.shturval.dev/v1, kind: Release, version: 2.14.1, versionMap: versions.yaml,
  services: [{name: note, namespace: notes, chart: ./note}],
  images: [{ref: "registry.example.com/samples/web:2.14.0", from: "oci:./images/web:2.14.0"}]}`

const clusterKind = `kubectl create -f - <<END
{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "clusters.cluster.x-k8s.io"},
 "spec": {"group": "cluster.x-k8s.io", "scope": "Namespaced", "names": {"kind": "Cluster", "plural": "clusters"},
  "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}
END`

const managedCluster = `echo '{"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "metadata": {"name": "edge"}}' | kubectl create -f -`

const (
	openGate = "kubectl label node control-plane-1 gate=open"
	// The management cluster is named last, and the canary twice.
	inWaves = "update start 2.14.1 --contexts prod-*,hub,admin@prod-a --yes"
)

// laptop has the contexts of three clusters, and some that are of no use.
type laptop struct {
	cluster
	hub, canary, last cluster
	kubeconfig        string
}

func TestFleetGoesInWaves(t *testing.T) {
	l := newLaptop(t)
	l.checkReading()
	l.checkNothingStartsUnlessAllCan()
	l.checkFailingCanary()
	l.checkCarryingOn()
	l.checkSchedules()
	l.checkPrune()
}

func newLaptop(t *testing.T) laptop {
	small := sandbox.Options{ControlPlanes: 1}
	hub := start(t, small)
	l := laptop{hub, hub, another(t, small), another(t, small), t.TempDir() + "/kubeconfig"}
	files, config := map[string]string{}, api.NewConfig()
	smallChart(files, "note", "2.0.0", note+"\n---\n"+strings.Replace(gate, "pre-upgrade", `"pre-install,pre-upgrade"`, 1))
	for name, c := range map[string]cluster{"hub": l.hub, "prod-a": l.canary, "prod-b": l.last} {
		c.publish(samples.Release{Version: "2.14.1", ReleaseYAML: gatedRelease, Files: files})
		addContext(t, config, name, c.Kubeconfig, nil)
	}
	addContext(t, config, "admin@prod-a", l.canary.Kubeconfig, nil)

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	t.Cleanup(func() { _ = silent.Close() })
	addContext(t, config, "old/silent", hub.Kubeconfig, func(c *api.Cluster, _ *api.AuthInfo) { c.Server = "https://" + silent.Addr().String() })
	addContext(t, config, "old/bare", sandbox.StartAPIServer(t).Kubeconfig, nil)
	config.Contexts["old/broken"] = &api.Context{Cluster: "gone"}
	l.must(clientcmd.WriteToFile(*config, l.kubeconfig))

	l.hub.sh("%s\n%s", clusterKind, openGate)
	l.hub.awaitOutput("cluster.cluster.x-k8s.io/edge created", managedCluster)
	l.canary.sh("%s; kubectl create namespace notes; kubectl -n notes create quota full --hard configmaps=0", openGate)
	l.canary.patchUpdate(`{"waive":[{"check":"ChartObjects","version":"2.14.1"}]}`) // or no cluster would start
	return l
}

// stm runs a command to its end. When it writes a key of on to stderr, that function is called.
func (l laptop) stm(exit int, args string, on map[string]func(*os.Process)) (stdout, stderr string) {
	l.t.Helper()
	var out, progress strings.Builder
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	cmd := l.Command(ctx, "stm", append(strings.Fields(args), "--kubeconfig", l.kubeconfig)...)
	cmd.Stdout = &out
	pipe, err := cmd.StderrPipe()
	l.must(err)
	l.must(cmd.Start())
	for lines := bufio.NewScanner(io.TeeReader(pipe, &progress)); lines.Scan(); {
		for words, act := range on {
			if strings.Contains(lines.Text(), words) {
				delete(on, words)
				act(cmd.Process)
			}
		}
	}
	_ = cmd.Wait() // The exit code is checked.
	l.t.Logf("$ stm %s\n%s%s", args, progress.String(), out.String())
	if got := cmd.ProcessState.ExitCode(); got != exit || len(on) > 0 {
		l.t.Fatalf("exit code %d, want %d; never said: %v", got, exit, on)
	}
	return squeeze(out.String()), squeeze(progress.String())
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// requested gives spec.version of the three clusters.
func (l laptop) requested() string {
	const read = "kubectl -n shturval-update-system get shturvalupdate -o 'jsonpath={..spec.version}'"
	return l.hub.sh(read) + "|" + l.canary.sh(read) + "|" + l.last.sh(read)
}

func (l laptop) checkReading() {
	out, _ := l.stm(0, "update refresh --all-contexts --except old/bare,old/broken,old/silent", nil)
	l.contains(out, "admin@prod-a (also prod-a) 2.14.0 2.14.1", "hub 2.14.0 2.14.1", "prod-b 2.14.0 2.14.1")

	out, problem := l.stm(1, "update status --all-contexts", nil)
	l.contains(out, "prod-b 2.14.0 - Idle", "old/silent: the API server at", "does not answer", "has no ShturvalUpdate", `old/broken: the kubeconfig has no server for this context's cluster "gone"`)
	l.contains(problem, "3 of 6 clusters")

	var offers []struct {
		Context, Error string
		Result         *v1.ShturvalUpdateChannelStatus
	}
	out, _ = l.stm(1, "update list --contexts prod-*,old/bare --except admin@prod-a -o json", nil)
	l.must(json.Unmarshal([]byte(out), &offers))
	if len(offers) != 2 || offers[0].Context != "prod-b" || offers[0].Result.Available[0].Version != "2.14.1" || offers[1].Result != nil || offers[1].Error == "" {
		l.t.Fatalf("offers = %+v", offers)
	}
}

func (l laptop) checkNothingStartsUnlessAllCan() {
	l.last.patchUpdate(`{"services":[{"name":"noet","exclude":true},{"name":"notee","exclude":true}]}`)
	out, _ := l.stm(1, "update plan 2.14.1 --contexts hub,prod-b", nil)
	l.contains(out, "=== hub ===", "hub 2.14.0 2.14.0 -> 2.14.1 Can start", "prod-b 2.14.0 2.14.0 -> 2.14.1 Blocked by ServiceNames")
	out, _ = l.stm(1, inWaves, nil)
	l.contains(out, "management hub 2.14.0 NotStarted Held back by prod-b", "rest prod-b 2.14.0 Blocked", "stm update plan 2.14.1 --context prod-b")

	_, asked := l.stm(2, "update start 2.14.1 --contexts hub,prod-* --waive ServiceNames --canary prod-b", nil)
	l.contains(asked, "=== prod-a ===", "Waived ServiceNames", "canary prod-b 2.14.0 Update: 2.14.0 -> 2.14.1 rest prod-a", "no terminal to ask on")
	l.last.patchUpdate(`{"services":null}`)

	_, refusal := l.stm(1, "update start 2.14.1 --contexts prod-* --management hub --yes", nil)
	l.contains(refusal, "hub is not among the contexts", "The management cluster hub is on 2.14.0")
	_, asked = l.stm(2, "update start 2.14.1 --context prod-b --management hub", nil)
	l.contains(asked, "Warning: The management cluster hub is on 2.14.0")
	_, warning := l.stm(0, "schedule add leap --cron @yearly --window 30m --freeze 2000-01-01..2999-01-01=test --context prod-b --management hub", nil)
	l.contains(warning, "Warning: The management cluster hub is on 2.14.0")
	l.last.sh("stm schedule delete leap")
	l.equal("requests", l.requested(), "||")
}

func (l laptop) checkFailingCanary() {
	out, progress := l.stm(1, inWaves, nil)
	l.contains(out, "management hub 2.14.1 Done", "canary prod-a (also admin@prod-a) 2.14.0 Failed HelmFailed", "quota",
		"rest prod-b 2.14.0 NotStarted Held back by prod-a", "stm update status --context prod-a")
	_, afterHub, _ := strings.Cut(progress, "hub Updated to 2.14.1")
	l.contains(afterHub, "prod-a Asking for 2.14.1")

	l.t.Log("Unmended, it is tried again, and still holds the last one back.")
	before := l.canary.awaitUpdate(v1.PhaseFailed, v1.ReasonHelmFailed).Generation
	out, _ = l.stm(1, inWaves+" --timeout 5s", nil)
	l.contains(out, "hub 2.14.1 Done Was on 2.14.1 already", "2.14.0 Failed HelmFailed", "prod-b 2.14.0 NotStarted Held back by prod-a")
	l.equal("generation", fmt.Sprint(l.canary.awaitUpdate(v1.PhaseFailed, v1.ReasonHelmFailed).Generation), fmt.Sprint(before+1))
	l.equal("requests", l.requested(), "2.14.1|2.14.1|")
}

func (l laptop) checkCarryingOn() {
	l.canary.sh("kubectl -n notes delete quota full")
	const atTheGate = "prod-b  2.14.1, stage Services"
	out, _ := l.stm(1, inWaves, map[string]func(*os.Process){atTheGate: func(stm *os.Process) { l.must(stm.Signal(os.Interrupt)) }})
	l.contains(out, "admin@prod-a) 2.14.1 Done", "prod-b 2.14.0 Updating", "The update goes on by itself")

	out, _ = l.stm(1, inWaves+" --timeout 1s", nil)
	l.contains(out, "prod-b 2.14.0 TimedOut")

	l.t.Log("A right that ends meanwhile is not taken for an API server that is away.")
	l.last.sh("kubectl create clusterrolebinding viewer --clusterrole cluster-admin --user viewer")
	l.last.awaitPermission("viewer", "get shturvalupdates -A")
	l.stm(1, "update status --watch --contexts prod-b --as viewer", map[string]func(*os.Process){
		atTheGate:                  func(*os.Process) { l.last.sh("kubectl delete clusterrolebinding viewer") },
		`User "viewer" cannot get`: func(stm *os.Process) { l.must(stm.Signal(os.Interrupt)) },
	})

	l.t.Log("The running update is followed through a restart of its API server.")
	var summary []struct{ Context, Wave, State, Version string }
	out, _ = l.stm(0, inWaves+" -o json", map[string]func(*os.Process){
		atTheGate: func(*os.Process) { l.last.Halt() },
		"prod-b  No answer from the API server": func(*os.Process) {
			l.must(l.last.UpgradeCluster(l.t.Context(), "1.34.3"))
			l.last.sh(openGate)
		},
	})
	l.must(json.Unmarshal([]byte(out), &summary))
	l.equal("summary", fmt.Sprint(summary), "[{hub management Done 2.14.1} {prod-a canary Done 2.14.1} {prod-b rest Done 2.14.1}]")
	for _, c := range []cluster{l.hub, l.canary, l.last} {
		l.equal("history", history(c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate)), "2.14.0>2.14.1:Completed")
	}
	out, _ = l.stm(0, "update status --watch --contexts hub,prod-b", nil)
	l.contains(out, "hub 2.14.1 - Idle", "prod-b 2.14.1 - Idle")

	l.t.Log("A cluster that manages only itself is no management cluster, and one that is past the version is left alone.")
	l.hub.sh("kubectl annotate node control-plane-1 cluster.x-k8s.io/cluster-name=edge cluster.x-k8s.io/cluster-namespace=default")
	out, _ = l.stm(0, "update start 2.14.0 --contexts hub,prod-b", nil)
	l.contains(out, "rest hub 2.14.1 Done Is past 2.14.0")
	l.equal("requests", l.requested(), "2.14.1|2.14.1|2.14.1")
}

func (l laptop) checkSchedules() {
	const add = "schedule add nightly --cron @daily --window 4h --contexts "
	l.stm(0, add+"prod-a", nil)
	out, _ := l.stm(0, add+"prod-*", nil)
	l.contains(out, "prod-a nightly", "prod-b nightly")
	out, _ = l.stm(1, add+"hub,prod-b --allow-minor", nil)
	l.contains(out, "hub nightly", "prod-b: schedule nightly exists")
}

// checkPrune plans for the hub's mirror. An outdated node would still get its Kubernetes from 2.14.0.
func (l laptop) checkPrune() {
	l.hub.sh("kubectl -n shturval-update-system get updatechannel shturval-update -o 'jsonpath={.spec.publicKeys[0]}' >%s.pub", l.kubeconfig)
	prune := fmt.Sprintf("mirror prune %s --below 2.14.1 --key %s.pub --plain-http --dry-run", l.hub.sh("echo $MIRROR"), l.kubeconfig)
	out, _ := l.stm(0, prune, nil)
	l.contains(out, "Remove 2.14.0", "--contexts keeps what clusters need")
	out, _ = l.stm(0, prune+" --contexts hub,prod-b", nil)
	l.contains(out, "release 2.14.0 stays whole, as cluster hub needs it")
	_, problem := l.stm(1, prune+" --contexts hub,old/bare", nil)
	l.contains(problem, "what cluster old/bare needs is not known")
}
