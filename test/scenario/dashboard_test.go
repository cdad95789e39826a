//go:build ui

package scenario

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/test/loopback"
	"github.com/shturval-updater/shturval-updater/test/samples"
	"github.com/shturval-updater/shturval-updater/test/sandbox"
)

const markup = `<img src=x onerror="document.title='run'"><script>document.title='run'</script> & <b>bold</b>`

func serve(t testing.TB, s *sandbox.Sandbox, config *api.Config, args ...string) string {
	file := t.TempDir() + "/kubeconfig"
	if err := clientcmd.WriteToFile(*config, file); err != nil {
		t.Fatal(err)
	}
	address, stop, err := s.Dashboard(t.Context(), append(args, "--kubeconfig", file)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return address
}

// open shows the cluster's own page, under the name production.
func (c cluster) open(args ...string) browser {
	config := api.NewConfig()
	addContext(c.t, config, "hub", c.Kubeconfig, nil)
	addContext(c.t, config, "production", c.Kubeconfig, nil)
	b := openBrowser(c.t, serve(c.t, c.Sandbox, config, args...))
	b.press("production")
	b.sees("#platform", "2.14.0")
	return b
}

func TestDashboardFollowsAnUpdateToGreen(t *testing.T) {
	c := start(t, sandbox.Options{Workers: 3})
	c.applyPool("workers", "nodeSelector: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]}")
	c.sh(pinnedDatabase, "worker-2")
	b := c.open("--management", "hub")
	b.press("Manage")
	b.sees("#offers", "No Updates")

	t.Log("A refresh brings the releases. Their notes stay text.")
	c.load("2.14.2")
	c.publish(samples.Release{Version: "2.15.0", VersionsYAML: versionMap(6,
		`{version: 2.14.1, kubernetes: 1.33.4, from: "2.14.0", withdrawn: "loses ingress rules"}`, `{version: 2.14.2, kubernetes: 1.33.4, from: ">=2.14.0 <2.14.2"}`,
	), Files: map[string]string{"notes.md": "Kubernetes 1.34, and a new widget controller.\n" + markup}})
	b.press("Refresh the channel")
	b.sees("#plan", "Release 2.15.0", markup, "1.33.4 → 1.34.3", "Failed Drains", "default/database", "The management cluster hub is on 2.14.0")
	b.finds("0 false true", `[document.querySelectorAll(".notes *").length, document.title === "run", document.querySelector("#plan button").disabled].join(" ")`)
	b.picture("plan")
	b.tick(`[name=version][value="2.14.2"]`)
	b.sees("#plan", "Release 2.14.2", "No node changes")
	b.tick(`[name=version][value="2.15.0"]`)
	b.tick("#waive-Drains")
	b.sees("#plan", "Waived Drains", "It starts at once")

	t.Log("The page outlasts the restart of the API server, and names the pod that holds a node.")
	b.eval("window.neverReloaded = true")
	b.press("Update")
	b.sees(`#nodes [data-key="worker-2"]`, "Cordoned", "Update: draining", "default/database-", "cannot be evicted")
	const stages = `[...document.querySelectorAll(".stages li")].map(s => s.className + " " + s.querySelector(".word").firstChild.data).join()`
	b.finds("good Completed,good Completed,good Completed,busy Running,quiet Not started", stages)
	b.sees("#kubernetes", "1.34.3")
	b.finds("2.14.0 installed,2.14.1 withdrawn,2.14.2 ,2.15.0 route", `[...document.querySelectorAll(".release")].map(r => r.dataset.version + " " + (r.classList[1] ?? "")).join()`)
	b.picture("cluster")
	b.fill("filter", "worker-3")
	b.finds("worker-3", `[...document.querySelectorAll(".nodes tbody th")].map(e => e.innerText).join()`)

	c.sh("kubectl delete deployment,pdb database")
	b.finds(strings.Repeat("good Completed,", 4)+"good Completed", stages)
	b.sees("#platform", "2.15.0")
	b.sees("#history", "2.14.0 → 2.15.0 Completed")
	b.sees("#events", "HopCompleted")
	b.finds("true worker-3 filter", `[window.neverReloaded, filter.value, document.activeElement.id].join(" ")`)
	b.press("Manage")
	b.sees("#offers", "No Updates")

	t.Log("With a dead registry, it gives the reason instead.")
	c.Registry.Stop()
	b.press("Refresh the channel")
	b.sees("#offers", "RegistryUnreachable")
	b.finds("false", `document.body.innerText.includes("No Updates")`)
	b.press("Close")
	b.press("Cycle nodes")
	b.sees("#cycle-preview", "no machines that can be replaced", "InPlace")
}

func TestDashboardSchedulesAndPauses(t *testing.T) {
	c := start(t, sandbox.Options{})
	c.sh(pinnedDatabase, "worker-1")
	c.load("2.15.0")
	c.sh("stm update refresh")
	c.sh("stm update pause")
	b := c.open()
	b.press("Manage")

	t.Log("The plan follows what is done beside it. If somebody else allows updates, Update is refused, and keeps the waiver that was ticked.")
	const waits = "starts only once they are allowed again"
	b.sees("#plan", waits)
	b.tick("#waive-Drains")
	b.sees("#plan", "Waived Drains", waits)
	b.press("Allow updates again")
	b.sees("#plan", "Waived Drains", "It starts at once")
	b.press("Pause all updates")
	b.sees("#plan", "Waived Drains", waits)
	c.sh("stm update resume")
	b.press("Update")
	b.sees("#choose .failure", "Nothing was changed", "Updates are not paused")
	b.sees("#plan", "Waived Drains", "It starts at once")
	b.picture("refused-update")
	c.equal("version", c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate).Spec.Version, "")
	c.patchUpdate(`{"waive":[{"check":"Drains","version":"2.15.0"}]}`)
	b.press("Set up deferred update")
	b.finds("24h cron", `document.querySelector("[name=window]").value + " " + document.activeElement.name`)

	t.Log("The form answers as it is filled in, and a change in the cluster leaves it alone.")
	closed := fmt.Sprintf("0 %d * * *", time.Now().UTC().Add(12*time.Hour).Hour())
	b.fill("zone", "UTC")
	b.fill("cron", "0 25 * * *")
	b.sees("#schedule-preview", "hour")
	b.fill("cron", closed)
	b.tick("[name=minor]")
	b.sees("#schedule-preview", "The update to 2.15.0 would start right now")
	b.picture("schedule")
	b.fill("window", "10m")
	b.sees("#schedule-preview", "from 30m")
	b.press("Add")
	b.sees("#schedule-form .failure", "from 30m")
	b.fill("window", "2h")
	b.sees("#schedule-preview", "Next windows", "The next window opens", "It would install 2.15.0")
	c.sh(`stm schedule add other --cron "0 0 29 2 *" --window 30m --freeze 2040-01-01=audit`)
	b.sees("#schedules", "other")
	b.finds(closed+" window false", `[document.querySelector("[name=cron]").value, document.activeElement.name, document.body.innerText.includes("right now")].join(" ")`)
	b.press("Add")
	b.sees("#schedules", "schedule-", closed, "2h · Stop · minors and patches")

	t.Log("An edit keeps what the form does not show.")
	b.press("Edit other")
	b.fill("window", "45m")
	b.tick("[name=policy][value=Continue]")
	b.press("Save")
	b.sees(`#schedules [data-key="other"]`, "45m · Continue")
	c.equal("freeze", c.sh("kubectl -n shturval-update-system get updateschedule other -o 'jsonpath={.spec.freezes[0].reason}'"), "audit")

	t.Log("A save undoes nobody's change. The form takes that over, and keeps what was typed.")
	name := b.text("#schedules li:last-child strong")
	patch := func(schedule, spec string) {
		c.sh(`kubectl -n shturval-update-system patch updateschedule %s --type merge -p '{"spec":%s}'`, schedule, spec)
	}
	b.press("Edit " + name)
	b.sees("#schedule-preview", "It would install 2.15.0")
	b.fill("window", "3h")
	patch(name, `{"allowMinor":false}`)
	b.press("Save")
	b.sees("#schedule-form .failure", "Nothing was changed", "installs no minor versions")
	b.sees("#schedule-preview", "needs allowMinor")
	b.finds("3h false", `(f => f.window.value + " " + f.minor.checked)(document.querySelector("#schedule-form form"))`)
	b.picture("refused-save")
	b.press("Save")
	b.sees("#schedules li:last-child", "3h · Stop · patches")

	t.Log("A deletion says what its freeze has held back, also where that is new since it has asked.")
	day := func(n int) string { return time.Now().UTC().AddDate(0, 0, n).Format(time.DateOnly) }
	patch("other", fmt.Sprintf(`{"freezes":[{"from":%q,"to":%q,"reason":"audit"}]}`, day(-1), day(2)))
	b.press("Delete other")
	b.sees("#schedules .question", "(audit) would no longer hold back schedule "+name)
	patch(name, `{"allowMinor":true,"windowDuration":"24h"}`)
	b.press("Delete it all the same")
	starts := "The update to 2.15.0 would start right now, under schedule " + name
	b.sees("#schedules .failure", "Nothing was changed", starts)
	b.sees("#schedules .question", starts, "a new minor version")
	b.picture("delete")
	c.awaitUpdate(v1.PhaseIdle, v1.ReasonUpToDate)
	b.press("Delete it all the same")
	b.finds("1", `document.querySelectorAll("#schedules li").length`)

	t.Log("An update whose window has closed is continued unscheduled, paused, and cancelled.")
	c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing, "Draining node worker-1")
	b.press("Delete " + name)
	b.sees("#schedules .question", "runs under this schedule")
	b.press("Edit " + name)
	b.fill("window", "2h")
	b.sees("#schedule-preview", "The update to 2.15.0 would be paused")
	b.press("Save")
	b.sees("#controls", "UpdatePaused")
	b.press("Edit " + name)
	b.tick("[name=policy][value=Continue]")
	b.sees("#schedule-preview", "The paused update to 2.15.0 would go on right now")
	b.picture("paused")
	b.press("Discard")
	b.press("Continue unscheduled")
	c.equal("ignoreWindowFor", c.awaitUpdate(v1.PhaseUpdating, v1.ReasonProgressing).Spec.IgnoreWindowFor, "2.15.0")
	b.press("Pause")
	c.awaitUpdate(v1.PhasePaused, v1.ReasonPaused)
	b.sees("#controls button.primary", "Continue")
	b.press("Cancel the update")
	b.press("End the update to 2.15.0")
	b.sees("#phase", "Cancelled")
}

func TestDashboardListsClustersAndKeepsOthersOut(t *testing.T) {
	c, config := start(t, sandbox.Options{}), api.NewConfig()
	c.load("2.14.2")
	c.sh("stm update refresh")
	closed, err := loopback.Reserve()
	c.must(err)
	defer closed.Release()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	c.must(err)
	defer func() { _ = silent.Close() }()
	c.sh(`kubectl create serviceaccount viewer; kubectl create serviceaccount nobody
kubectl create clusterrole viewer --verb get,list,watch --resource shturvalupdates,shturvalupdatechannels,shturvalupdateschedules,configmaps
kubectl create clusterrolebinding viewer --clusterrole viewer --serviceaccount default:viewer`)
	c.awaitPermission("system:serviceaccount:default:viewer", "watch shturvalupdates -A")
	as := func(account string) func(*api.Cluster, *api.AuthInfo) {
		return func(_ *api.Cluster, user *api.AuthInfo) {
			*user = api.AuthInfo{Token: c.sh("kubectl create token %s", account)}
		}
	}
	const odd = `arn:aws/<b>"prod" & co?#`
	addContext(t, config, "hub", c.Kubeconfig, nil)
	addContext(t, config, odd, c.Kubeconfig, nil)
	addContext(t, config, "viewer", c.Kubeconfig, as("viewer"))
	addContext(t, config, "nobody", c.Kubeconfig, as("nobody"))
	addContext(t, config, "plain", sandbox.StartAPIServer(t).Kubeconfig, nil)
	addContext(t, config, "down", c.Kubeconfig, func(at *api.Cluster, _ *api.AuthInfo) { at.Server = "https://" + closed.Address() })
	addContext(t, config, "a-silent", c.Kubeconfig, func(at *api.Cluster, _ *api.AuthInfo) { at.Server = "https://" + silent.Addr().String() })
	address := serve(t, c.Sandbox, config, "--management", "hub", "--support-url", "https://help.example.com/platform")
	b := openBrowser(t, address)
	for name, words := range map[string]string{
		"hub": "2.14.0 1.33.4 Idle 2.14.2", "plain": "1.33.4 No updater", "down": "Unreachable", "a-silent": "Unreachable", "nobody": "Refused by RBAC",
	} {
		b.sees(fmt.Sprintf("[data-key=%s]", name), words)
	}
	b.sees("tbody tr:first-child", "hub management", "Healthy")
	b.picture("clusters")
	b.press(odd)
	b.sees("h1", odd)
	b.press("Check now")
	b.sees("dialog", "No check has failed")
	b.press("Close")

	t.Log("A user who may only look is told so.")
	b.press("Clusters")
	b.press("viewer")
	b.sees("#nodes", "Refused by RBAC", `cannot list resource "nodes"`)
	b.press("Manage")
	b.press("Pause all updates")
	b.sees("#controls .failure", "Refused by RBAC", `cannot patch resource "shturvalupdates"`)
	b.press("Close")
	b.press("About")
	b.finds("https://help.example.com/platform", "support.href")
	b.picture("about")
	b.press("Troubleshooting")
	b.sees("article table", "DrainBlocked")
	b.picture("troubleshooting")

	t.Log("The token has left the address. Another page on this host can drive nothing, even if it knows the address, and gets no cookie.")
	pause := b.eval(`new URL("pause?context=hub", location)`)
	b.finds("false", `location.href.includes("token") || document.cookie !== ""`)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<p>%d cookies</p><form method="post" action="%s"><button>Win a prize</button></form>`, len(r.Cookies()), pause)
	}))
	defer other.Close()
	b.do(chromedp.Navigate(other.URL))
	b.sees("p", "0 cookies")
	b.press("Win a prize")
	b.sees("body", "answers only to its own pages")
	stranger := openBrowser(t, strings.Replace(pause, "pause", "cluster", 1))
	stranger.sees("body", "Open the address that stm dashboard has printed")
	stranger.do(chromedp.Navigate(address + "x"))
	stranger.sees("body", "Open the address that stm dashboard has printed")
	c.equal("paused", c.sh("kubectl -n shturval-update-system get shturvalupdate shturval-update -o 'jsonpath={.spec.paused}'"), "")
	c.refused("stm dashboard --listen 0.0.0.0:0", "only on a loopback address")
	c.refused("stm dashboard --management hq", `no context "hq"`)
	c.refused("stm dashboard --support-url javascript:x", "must start with https://")
}
