package helm

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestHooksThatDestroyData(t *testing.T) {
	for command, want := range map[string]string{
		`[kubectl, delete, pvc, --all]`:                                "delete pvc",
		`[sh, -c, "kubectl delete --wait=false -n a secret,pvc -l a"]`: "delete pvc",
		`[sh, -c, "kubectl delete \\\n crd/a.example.com"]`:            "delete crd",
		`[kubectl, delete, namespace, a]`:                              "delete namespace",
		`[kubectl, delete, --namespace, a, secret, pvc]`:               "",
		`[sh, -c, "true\n  # never delete pvc\nkubectl delete job a"]`: "",
		`[kubectl, delete, -n, ns, job, a]`:                            "",
		`[kubectl, delete, deployment, crd-controller]`:                "",
		`[sh, -c, "kubectl get pvc; kubectl delete pods --all"]`:       "",
	} {
		var words []string
		if err := yaml.Unmarshal([]byte(command), &words); err != nil {
			t.Fatal(err)
		}
		for _, manifest := range []string{
			"{kind: Pod, spec: {containers: [{command: " + command + "}]}}", "{kind: Job, spec: {template: {spec: {initContainers: [{args: " + command + "}]}}}}",
			fmt.Sprintf("{kind: Pod, spec: {volumes: [{configMap: {name: a}}]}}\n---\n{kind: ConfigMap, metadata: {name: a}, data: {a.sh: %q}}\n---\n"+
				"{kind: ConfigMap, metadata: {name: unused}, data: {a.sh: kubectl delete pv}}", strings.Join(words, " ")),
		} {
			hooks, err := parse(manifest, "a")
			if err != nil {
				t.Fatal(err)
			}
			if got := destroys(hooks[0], hooks); got != want {
				t.Errorf("%s: got %q, want %q", manifest, got, want)
			}
		}
	}
}
