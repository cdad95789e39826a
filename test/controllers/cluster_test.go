package controllers

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/controllers/cycle"
	"github.com/shturval-updater/shturval-updater/controllers/isolation"
	"github.com/shturval-updater/shturval-updater/controllers/nodeoperation"
	"github.com/shturval-updater/shturval-updater/controllers/nodepool"
	"github.com/shturval-updater/shturval-updater/controllers/repair"
	"github.com/shturval-updater/shturval-updater/controllers/seed"
	"github.com/shturval-updater/shturval-updater/controllers/update"
	"github.com/shturval-updater/shturval-updater/controllers/updateschedule"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
	"github.com/shturval-updater/shturval-updater/test/barecluster"
)

// cluster has a mirror that takes every request, and answers none.
type cluster struct {
	barecluster.Cluster
	t *testing.T
	// asked gets a value for each request to the mirror.
	asked chan struct{}
}

func (c cluster) in(t *testing.T) cluster {
	c.Cluster, c.t = c.For(t), t
	return c
}

// run starts every controller that needs no mirror, on an updater's first day.
func (c cluster) run() {
	ctx, stop := context.WithCancel(c.t.Context())
	mirror := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		c.asked <- struct{}{}
		<-ctx.Done()
	}))
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	c.Must(err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	c.Must(err)
	log.SetLogger(logr.Discard())
	m, err := manager.New(ctx, c.Config, manager.Self{Pod: "in-process", Version: "2.14.0", Seed: manager.Seed{PlatformVersion: "2.14.0", Channel: v1.ShturvalUpdateChannelSpec{
		Repository: mirror.Listener.Addr().String() + "/platform", PlainHTTP: true, PublicKeys: []string{string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))},
	}}}, manager.Addresses{})
	c.Must(err)
	c.Must(errors.Join(seed.Setup(m), updateschedule.Setup(m), update.Setup(m), nodepool.Setup(m), cycle.Setup(m), repair.Setup(m), nodeoperation.Setup(m), isolation.Setup(m)))
	ended := make(chan error, 1)
	go func() { ended <- m.Start(ctx) }()
	c.t.Cleanup(func() {
		stop()
		c.Must(<-ended)
		mirror.Close()
	})
}

// add creates an object from YAML.
func add[O client.Object](c cluster, object O, format string, args ...any) O {
	c.t.Helper()
	c.Must(yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), object))
	c.Must(c.Create(c.t.Context(), object))
	return object
}

// addNode adds a Ready one, which the pool of the same name selects.
func (c cluster) addNode(name string) *corev1.Node {
	return add(c, &corev1.Node{}, `{metadata: {name: %s, labels: {pool: %[1]s}}, status: {conditions: [{type: Ready, status: "True"}]}}`, name)
}

func (c cluster) addPool(name string) *v1.ShturvalNodePool {
	return add(c, &v1.ShturvalNodePool{ObjectMeta: barecluster.Named(name)}, `spec: {nodeSelector: {matchLabels: {pool: %s}}}`, name)
}

// await reads an object again until what it shows is as wanted. One that does not exist shows "gone".
func (c cluster) await(object client.Object, want string, shows func() string) {
	c.t.Helper()
	c.Until(func() error {
		got, err := "gone", c.Get(c.t.Context(), client.ObjectKeyFromObject(object), object)
		if err == nil {
			got = shows()
		}
		if got != want {
			return errors.Join(err, fmt.Errorf("%s shows %q, want %q", object.GetName(), got, want))
		}
		return client.IgnoreNotFound(err)
	})
}

func (c cluster) awaitGone(object client.Object) {
	c.t.Helper()
	c.await(object, "gone", object.GetResourceVersion)
}
