package support

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestExtraArgsOfV1beta3(t *testing.T) {
	var c component
	if err := yaml.Unmarshal([]byte(`extraArgs: {v: "2", oidc-client-id: hunter2}`), &c); err != nil || c.ExtraArgs["v"] != "2" || c.ExtraArgs["oidc-client-id"] != omitted {
		t.Errorf("got %v, %v", c.ExtraArgs, err)
	}
}
