package drain

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestAMarkOfFormat1IsReadWhole(t *testing.T) {
	var pod corev1.Pod
	text, err := os.ReadFile("../../../test/compatibility/testdata/v1/pod.yaml")
	if err := errors.Join(err, yaml.UnmarshalStrict(text, &pod)); err != nil {
		t.Fatal(err)
	}
	m, isolated := markOf(&pod)
	again, err := json.Marshal(m)
	if pinned := pod.Annotations["update.shturval.dev/isolated"]; !isolated || err != nil || string(again) != pinned {
		t.Errorf("got the mark %s (%t, %v), want %s", again, isolated, err, pinned)
	}
}
