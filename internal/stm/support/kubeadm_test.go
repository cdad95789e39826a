package support

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/shturval-updater/shturval-updater/internal/host/hosttask"
)

func TestExtraArgsOfV1beta3(t *testing.T) {
	var c component
	if err := yaml.Unmarshal([]byte(`extraArgs: {v: "2", oidc-client-id: hunter2}`), &c); err != nil || c.ExtraArgs["v"] != "2" || c.ExtraArgs["oidc-client-id"] != omitted {
		t.Errorf("got %v, %v", c.ExtraArgs, err)
	}
}

func TestTheArgumentsOfANodePodAreKept(t *testing.T) {
	task := hosttask.Task{Action: hosttask.Kubelet, Version: "1.34.3", Repository: "mirror/platform", ProgramsPath: "shturval/kubernetes", Programs: "sha256:0", Node: "a"}
	for _, argument := range task.Args() {
		if kept := keepArgument(argument); kept != argument {
			t.Errorf("%s becomes %s", argument, kept)
		}
	}
}
