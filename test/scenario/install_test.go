package scenario

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
	"github.com/shturval-updater/shturval-updater/internal/nodes/nodepod"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func TestInstallOnAnOrdinaryCluster(t *testing.T) {
	t.Parallel()
	const password, pushPassword = `p"a$(s)s\word`, "may-push"
	c := cluster{t: t, Sandbox: sandbox.Start(t, sandbox.Options{
		Ordinary: true, ControlPlanes: 1, Workers: 2, Mirror: testregistry.Options{TLS: true, Username: "loader", Password: pushPassword, Reader: "ops", ReaderPassword: password},
	})}
	const (
		ours       = "kubectl -n shturval-update-system "
		repository = "kubectl -n kube-system get configmap kubeadm-config -o jsonpath={.data.ClusterConfiguration} | grep imageRepository | xargs"
		revision   = "helm -n shturval-update-system get metadata shturval-update | grep ^REVISION"
		workloads  = "kubectl -n kube-system get pods -o jsonpath={..metadata.uid}"
	)
	ca := " --ca-file $HOME/mirror-ca.crt"
	right := filepath.Join(t.TempDir(), "password")
	c.must(os.WriteFile(right, []byte(password+"\r\n"), 0o600))
	bare := "stm install --from $MIRROR --key " + c.Samples.PublicKey + ca + " --set update.nodes.soak=1s --version "
	command := strings.Replace(bare, "--from", "--pull-username ops --pull-password-file "+right+" --from", 1)
	holds := func(login string) {
		t.Helper()
		c.equal("the Secret", c.sh("%s", ours+`get secret shturval-update-mirror -o 'jsonpath={.data.\.dockerconfigjson}' | base64 -d`),
			`{"auths":{"`+c.Registry.Host+`":{"auth":"`+base64.StdEncoding.EncodeToString([]byte(login))+`"}}}`)
	}
	steps := func(want string) {
		t.Helper()
		c.equal("steps on the nodes", strings.Join(c.InstallSteps(), ", "), want)
	}
	c.sh("%s", "helm install shturval-node-config oci://$MIRROR/shturval/charts/node-config --version 2.14.0 -n kube-system --set registry=$MIRROR --wait"+ca)
	c.load("2.14.1", "2.15.0")
	before := c.sh(workloads)

	// Whatever is refused, or only shown, changes nothing.
	wrong := filepath.Join(t.TempDir(), "password")
	c.must(os.WriteFile(wrong, []byte("wrong\r\n"), 0o600))
	c.refused(command+"2.15.0 -y", "is for Kubernetes 1.34.3", "runs 1.33.4")
	c.refused(command+"2.14.0 -y --set update.nodes.saok=1s", "saok")
	c.refused(command+"2.14.0 -y --set platformVersion=2.13.0", "comes from --version")
	c.refused(bare+"2.14.0 -y", "the mirror needs a login", "--pull-username", "--share-my-login")
	c.refused(bare+"2.14.0 -y --pull-anonymously", "the mirror needs a login")
	c.refused(bare+"2.14.0 -y --pull-username ops --pull-password-file "+wrong, "refuses the cluster's login")
	c.refused("cd "+t.TempDir()+"; COSIGN_PASSWORD= stm key generate; stm install -y --from $MIRROR --key cosign.pub --version 2.14.0"+ca, "release 2.14.0", "key")
	c.refused(command+"2.14.0", "pass --yes")
	c.must(c.SetRuntime(t.Context(), "worker-2", "cri-o://1.33.0"))
	c.refused(command+"2.14.0 -y", "node worker-2 runs cri-o", "--skip-nodes")
	c.must(c.SetRuntime(t.Context(), "worker-2", "containerd://2.1.4"))
	c.contains(c.sh("%s", command+"v2.14.0 --dry-run"), "On 3 nodes", "imageRepository: registry.k8s.io -> "+c.Mirror, "Before any pod can pull", "Nothing was changed")
	c.contains(c.sh("%s", "DOCKER_CONFIG="+t.TempDir()+" "+command+"2.14.0 --dry-run"), `login "ops"`)
	c.refused("kubectl get namespace shturval-update-system", "not found")

	// A failure on the first node keeps the others, and kubeadm, as they are.
	c.refused(command+"2.14.0 -y --skip-nodes", "node worker-1", "without a pull Secret", "stm mirror config")
	c.FailInstallStep(nodepod.InstallFetch, "worker-1", "ctr: not found")
	c.refused(command+"2.14.0 -y", "node worker-1", "ctr: not found", "ctr -n k8s.io images pull --tlscacert ca.crt --user 'ops' "+c.Mirror+"/shturval/updater@sha256:")
	steps("")
	c.FailInstallStep(nodepod.InstallFetch, "worker-1", "")
	c.FailInstallStep(nodepod.InstallSetUp, "worker-2", "containerd did not come up")
	c.refused(command+"2.14.0 -y", "node worker-2: containerd did not come up")
	steps("fetch worker-1, set-up worker-1, fetch worker-2")
	c.equal("kubeadm", c.sh(repository), "imageRepository: registry.k8s.io")

	c.FailInstallStep(nodepod.InstallSetUp, "worker-2", "")
	out := c.sh("%s", command+"2.14.0 -y 2>&1")
	c.contains(out, "the mirror serves 3 nodes", "stm update start 2.15.0 --wait")
	if strings.Contains(out, password) {
		t.Errorf("the output shows the password: %s", out)
	}
	steps("set-up worker-2, fetch control-plane-1, set-up control-plane-1")
	c.equal("kubeadm", c.sh(repository), "imageRepository: "+c.Mirror+" imageRepository: "+c.Mirror)
	c.equal("workloads", c.sh(workloads), before)
	c.contains(c.sh(ours+"get deployment shturval-update -o jsonpath={..image}"), "@sha256:")
	c.awaitOutput("", ours+"get pods,secrets -o name -l "+nodepod.InstallLabel)
	holds("ops:" + password)

	// The administrator's login is given only on request. One that 0.1.0 has stored goes no further, and can be replaced.
	c.contains(c.sh("%s", bare+"2.14.0 -y --share-my-login"), "the login that you use yourself")
	holds("loader:" + pushPassword)
	c.sh("%s", bare+"2.14.0 --dry-run")
	c.sh(ours + "annotate secret shturval-update-mirror update.shturval.dev/chosen-user-")
	c.refused(bare+"2.14.0 -y", `holds your own login "loader"`, "--pull-username")
	c.InstallSteps()
	c.contains(c.sh("%s", command+"2.14.0 -y"), `Change the password of "loader"`)
	holds("ops:" + password)
	if got := c.InstallSteps(); len(got) != 3 {
		t.Errorf("the nodes that got the new login: %q", got)
	}

	// A second run keeps the cluster's login, and sets up only the node that has joined.
	c.must(c.Join(t.Context(), sandbox.NodeSpec{Name: "worker-3", Version: "1.33.4"}))
	c.awaitOutput("Running", "kubectl -n kube-system get pods --field-selector spec.nodeName=worker-3 -o jsonpath={..phase}")
	c.contains(c.sh("%s", bare+"2.14.0 -y"), "Stays as it is", "serves 4 nodes")
	holds("ops:" + password)
	steps("fetch worker-3, set-up worker-3")
	c.equal("Helm", c.sh(revision), "REVISION: 1")
	c.refused(command+"2.14.1 -y", "recorded as being on 2.14.0", "stm update start 2.14.1")

	// The updater updates itself, and last month's command lowers nothing.
	c.sh("stm update start 2.14.1 --yes --wait")
	updated := c.sh(revision)
	c.contains(c.sh("%s", command+"2.14.0 -y"), "on 2.14.1 by now", "Stays as it is")
	c.equal("Helm", c.sh(revision), updated)
	c.contains(c.sh("%s", command+"2.14.0 -y --set update.nodes.soak=2s"), "Change nodes of the ShturvalUpdate")
	c.equal("updater", c.sh(ours+"get shturvalupdate shturval-update -o 'jsonpath={.status.currentVersion} {.spec.nodes.soak}'"), "2.14.1 2s")
	c.sh("%s", "helm -n shturval-update-system upgrade shturval-update oci://$MIRROR/shturval/charts/shturval-update --version 2.14.1 --reuse-values --set replicas=2"+ca)

	// Nor does a new installation in the middle of an update.
	c.OnHostTask(func(string, hosttask.Task) sandbox.Outcome { return sandbox.Outcome{Fail: "the disk is full"} })
	c.refused("stm update start 2.15.0 --yes --wait", "the disk is full")
	c.sh("stm uninstall --yes")
	c.contains(c.sh("%s", command+"2.14.1 -y"), "Install the updater 2.15.0")
	c.awaitOutput("2.14.1 2.15.0", ours+"get shturvalupdate shturval-update -o 'jsonpath={.status.currentVersion} {.status.floor}'")
}
