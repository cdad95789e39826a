//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// clientNode runs no application, so every request crosses the network.
	clientNode = "n1"
	// leastRate, in requests a second, is half of what is sent. Below it, the client was not calling all along.
	leastRate = 10
)

// measurement is what an application's users saw.
type measurement struct {
	application
	endpoints sliceWatch
	traffic   traffic
	took      time.Duration
}

// measure calls and watches the applications during work, and until they are whole again.
func (c *cluster) measure(ctx context.Context, t testing.TB, work func()) (all []*measurement) {
	must(t, eventually(ctx, 2*time.Minute, c.applicationsAreWhole))
	measuring, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, app := range applications {
		m, from := c.prepare(ctx, t, app)
		all = append(all, m)
		running.Go(func() { m.traffic.run(measuring) })
		running.Go(func() { m.watch(ctx, measuring, from) })
	}
	work()
	must(t, eventually(ctx, 2*time.Minute, c.applicationsAreWhole))
	return all
}

// prepare waits for what follows the pods' readiness: their endpoints, and then kube-proxy's rules.
func (c *cluster) prepare(ctx context.Context, t testing.TB, app application) (m *measurement, resourceVersion string) {
	var service corev1.Service
	must(t, c.get(ctx, appNamespace, app.name, &service))
	m = &measurement{application: app, traffic: traffic{client: c.ClientOn(clientNode), url: "http://" + service.Spec.ClusterIP, greeting: app.name}}
	must(t, eventually(ctx, 2*time.Minute, func(ctx context.Context) (err error) {
		m.endpoints = sliceWatch{api: c.watcher.EndpointSlices(appNamespace), service: app.name}
		resourceVersion, err = m.endpoints.list(ctx)
		return errors.Join(err, m.endpoints.neverBelow(int(app.replicas)), m.traffic.call(ctx))
	}))
	return m, resourceVersion
}

// watch ends with a list, which closes a gap that is still open.
func (m *measurement) watch(ctx, measuring context.Context, from string) {
	start := time.Now()
	m.endpoints.run(measuring, from)
	m.took = time.Since(start)
	_, err := m.endpoints.list(ctx)
	m.endpoints.unseen = errors.Join(m.endpoints.unseen, err)
}

// complete says whether the figures cover the whole time.
func (m *measurement) complete() error {
	if float64(m.traffic.requests) < leastRate*m.took.Seconds() {
		return fmt.Errorf("only %d requests were made in %s", m.traffic.requests, m.took)
	}
	return m.endpoints.unseen
}

func (m *measurement) undisturbed() error {
	return errors.Join(m.complete(), m.endpoints.neverBelow(int(m.replicas)), errors.Join(m.traffic.failures...))
}

func (m *measurement) String() string {
	return fmt.Sprintf("%s in %s: at least %d ready endpoints in %d states, with %d gaps in the watch; %d of %d requests failed, and the slowest took %s",
		m.name, m.took.Round(time.Second), m.endpoints.fewest(), len(m.endpoints.history), m.endpoints.gaps,
		len(m.traffic.failures), m.traffic.requests, m.traffic.slowest.Round(time.Millisecond))
}
