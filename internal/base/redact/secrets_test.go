package redact

import (
	"strings"
	"testing"
)

func TestSecretsAreHidden(t *testing.T) {
	for _, text := range []string{
		`Get "https://ann:hunter2@example.com/v2/": EOF`,
		`proxy http://ann:p@ss-hunter2@proxy:3128`,
		`proxy http://ann:ab/hunter2@proxy:3128`,
		`https://hunter2@example.com`,
		`ann:hunter2@mirror.example.com/platform`,
		`mirror.example.com/platform?sig=hunter2`,
		`{"err":"Get \"https://s3.example.com/blob?a=1\u0026X-Amz-Signature=hunter2\": EOF"}`,
		`Authorization: Basic hunter2`,
		`map[Authorization:[Bearer hunter2]]`,
		`sent Bearer abcdefgh.hunter2`,
		`DB_PASSWORD=hunter2 AWS_SECRET_ACCESS_KEY=hunter2`,
		`password: "two \" hunter2"`,
		`{"auths":{"r":{"auth":"hunter2"}}}`,
		`{"msg":"{\"password\":\"two hunter2\"}"}`,
		`kubeadm join --token hunter2 --certificate-key hunter2`,
		`using abcdef.0123456hunter200 now`,
		`eyJhbGciOi.hunter2.c2ln`,
		"-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY-----",
		"-----BEGIN PRIVATE KEY-----\nhunter2",
		"Using certificate key:\n" + strings.Repeat("a", 57) + "hunter2\n",
	} {
		if got := Secrets(text); strings.Contains(got, "hunter2") {
			t.Errorf("Secrets(%q) = %q", text, got)
		}
	}
}

func TestSecretsKeepsWhatSupportNeeds(t *testing.T) {
	sum := "sha256:" + strings.Repeat("ab", 32)
	for _, text := range []string{
		"pull https://mirror.example.com:5000/platform/etcd@" + sum + ": 401 Unauthorized",
		"oci://mirror.example.com/platform/web:1.0@" + sum,
		"the pull Secret shturval-update-system/mirror does not exist",
		"--authorization-mode=Node,RBAC",
		"--anonymous-auth=false",
		`User "viewer" cannot list resource "secrets" in API group ""`,
		"node worker1.production2026eu.example.com is not Ready",
	} {
		if got := Secrets(text); got != text {
			t.Errorf("Secrets(%q) = %q", text, got)
		}
	}
}
