package install

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

func TestWhichLoginTheClusterGets(t *testing.T) {
	reader, mine, formerlyMine := Login{"nodes", "read"}, Login{"ann", "push"}, Login{"ann", "old"}
	own, token := registry.Credential{Username: "ann", Password: "push"}, registry.Credential{RefreshToken: "push"}
	for name, tt := range map[string]struct {
		options Options
		stored  clusterLogin
		own     registry.Credential
		want    Login
		refusal string
	}{
		"none, unless it is told":            {own: own},
		"nor is a token in the way":          {own: token},
		"the one that is given":              {options: Options{Login: reader}, stored: clusterLogin{Login: mine}, own: own, want: reader},
		"mine, on request":                   {options: Options{ShareLogin: true}, stored: clusterLogin{reader, true}, own: own, want: mine},
		"but no token":                       {options: Options{ShareLogin: true}, own: token, refusal: "is a token"},
		"and not an empty one":               {options: Options{ShareLogin: true}, stored: clusterLogin{Login: reader}, refusal: "docker login"},
		"the one that it has":                {stored: clusterLogin{Login: reader}, own: own, want: reader},
		"also on a machine without Docker":   {stored: clusterLogin{Login: reader}, want: reader},
		"never my new password unasked":      {stored: clusterLogin{formerlyMine, true}, own: own, want: formerlyMine},
		"mine from 0.1.0 goes no further":    {stored: clusterLogin{Login: mine}, own: own, refusal: "your own login"},
		"whatever its password was":          {stored: clusterLogin{Login: formerlyMine}, own: own, refusal: "your own login"},
		"and gives way to anonymous reading": {options: Options{Anonymous: true}, stored: clusterLogin{Login: mine}, own: own},
	} {
		got, err := chooseLogin(tt.options, tt.stored, tt.own)
		if got != tt.want || (err == nil) != (tt.refusal == "") || err != nil && !strings.Contains(err.Error(), tt.refusal) {
			t.Errorf("%s: got %v and %v, want %v and %q", name, got, err, tt.want, tt.refusal)
		}
	}
}

func TestALoginThatIsTakenAwayLeavesNoTrace(t *testing.T) {
	const before = `{"auths":{"m.example":{"auth":"old"},"other.example":{"auth":"kept"}}}`
	p := &Plan{}
	p.location.Host = "m.example"
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{chosenAnnotation: "ann", corev1.LastAppliedConfigAnnotation: before}},
		Data:       map[string][]byte{corev1.DockerConfigJsonKey: []byte(before)},
	}
	err := p.storeLogin(secret)
	if got := string(secret.Data[corev1.DockerConfigJsonKey]); err != nil || got != `{"auths":{"other.example":{"auth":"kept"}}}` || len(secret.Annotations) > 0 {
		t.Errorf("the Secret holds %s and %v: %v", got, secret.Annotations, err)
	}
}

func TestOnlyECRsOwnUserExpires(t *testing.T) {
	for host, want := range map[string]bool{
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com": true, "123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com": true,
		"123456789012.dkr-ecr.eu-west-1.on.aws": true, "123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn": true, "ecr.example.com": false,
	} {
		p := &Plan{opts: Options{ShareLogin: true}}
		p.location.Host = host
		p.opts.Mirror.Credentials = func(context.Context, string) (registry.Credential, error) {
			return registry.Credential{Username: "AWS", Password: "token"}, nil
		}
		if expires(host, Login{Username: "AWS"}) != want || expires(host, Login{Username: "nodes"}) {
			t.Fatalf("%s: the login of AWS expires: want %t", host, want)
		}
		if !want {
			continue
		}
		if err := p.planLogin(t.Context(), clusterLogin{}); err == nil || !strings.Contains(err.Error(), "credential provider") {
			t.Errorf("%s: got %v", host, err)
		}
	}
}
