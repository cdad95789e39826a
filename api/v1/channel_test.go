package v1_test

import (
	"testing"
	"time"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func newChannel() *v1.ShturvalUpdateChannel {
	return &v1.ShturvalUpdateChannel{
		ObjectMeta: named(v1.Name),
		Spec:       v1.ShturvalUpdateChannelSpec{Repository: "registry.example.com/platform", PublicKeys: []string{"-----BEGIN PUBLIC KEY-----"}},
	}
}

func (s server) testChannelDefaults(t *testing.T) {
	ch := newChannel()
	s.create(t, ch)
	if ch.Spec.Channel != "stable" || ch.Spec.Interval == nil || ch.Spec.Interval.Duration != 6*time.Hour || ch.Status.ObservedGeneration != -1 {
		t.Errorf("got channel %q, interval %v and observedGeneration %d; want stable, 6h and -1", ch.Spec.Channel, ch.Spec.Interval, ch.Status.ObservedGeneration)
	}
}

func (s server) testChannelFields(t *testing.T) {
	ch := newChannel()
	s.create(t, ch)
	for spec, want := range map[string]string{
		`"interval":"1m"`:                          "",
		`"interval":"59s"`:                         "1m or more",
		`"interval":"1d"`:                          "1m or more",
		`"repository":""`:                          "spec.repository",
		`"repository":null`:                        "spec.repository",
		`"channel":"eu-fast_1.0"`:                  "",
		`"channel":"eu/fast"`:                      "spec.channel",
		`"pullSecret":"my.login"`:                  "",
		`"pullSecret":"ns/secret"`:                 "spec.pullSecret",
		`"caBundle":"-----BEGIN PRIVATE KEY-----"`: "holds a private key",
		`"publicKeys":[]`:                          "spec.publicKeys",
		`"publicKeys":["-----BEGIN PUBLIC KEY-----","-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----"]`: "is a private key",
	} {
		wantRefusal(t, spec, s.try(t, ch, spec), want)
	}
}
