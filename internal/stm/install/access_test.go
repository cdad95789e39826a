package install

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestANewLoginReplacesEverySpellingOfTheOld(t *testing.T) {
	const ours = `"m.example":{"auth":"YTpi"}`
	p := &Plan{}
	p.location.Host, p.settings.Username, p.settings.Password = "m.example", "a", "b"
	for before, want := range map[string]string{
		``:               ours,
		`{"auths":null}`: ours,
		`{"auths":{"https://m.example/v2/":{"auth":"old"},"m.example:5000":{"auth":"other"}}}`: ours + `,"m.example:5000":{"auth":"other"}`,
	} {
		secret := &corev1.Secret{Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(before), "other": []byte("kept")}}
		err := p.storeLogin(secret)
		if got := string(secret.Data[corev1.DockerConfigJsonKey]); err != nil || got != `{"auths":{`+want+`}}` || string(secret.Data["other"]) != "kept" {
			t.Errorf("%s becomes %s: %v", before, got, err)
		}
	}
}
