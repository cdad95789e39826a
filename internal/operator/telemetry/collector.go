package telemetry

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/operator/manager"
)

// syncTimeout bounds the wait for a cache that is still being filled.
const syncTimeout = 5 * time.Second

type collector struct {
	// cache holds the kinds that the controllers watch, which are all five.
	cache client.Reader
	clock clock.PassiveClock
}

// SetupMetrics adds the metrics to the manager's server for as long as it leads.
func SetupMetrics(m *manager.Manager) error {
	return m.Add(collector{m.GetCache(), m.Clock})
}

// Start is called on the leader alone.
func (c collector) Start(ctx context.Context) error {
	if err := metrics.Registry.Register(c); err != nil {
		return err
	}
	<-ctx.Done()
	metrics.Registry.Unregister(c)
	return nil
}

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range gauges {
		out <- desc
	}
}

// Collect fails the scrape if it cannot read, as a count of zero would say that all is well.
func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), syncTimeout)
	defer cancel()
	var (
		updates    v1.ShturvalUpdateList
		channels   v1.ShturvalUpdateChannelList
		schedules  v1.ShturvalUpdateScheduleList
		pools      v1.ShturvalNodePoolList
		operations v1.ShturvalNodeOperationList
		err        error
	)
	for _, list := range []client.ObjectList{&updates, &channels, &schedules, &pools, &operations} {
		err = errors.Join(err, c.cache.List(ctx, list, client.UnsafeDisableDeepCopy))
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(versionInfo, err)
		return
	}
	s := scrape{out, c.clock.Now()}
	for _, u := range updates.Items {
		s.condition("ShturvalUpdate", u.Name, u.Status.Conditions)
		s.update(u.Status)
		s.health(&u)
	}
	for _, ch := range channels.Items {
		s.condition("ShturvalUpdateChannel", ch.Name, ch.Status.Conditions)
		s.channel(&ch)
	}
	for _, schedule := range schedules.Items {
		s.condition("ShturvalUpdateSchedule", schedule.Name, schedule.Status.Conditions)
	}
	for _, pool := range pools.Items {
		s.condition("ShturvalNodePool", pool.Name, pool.Status.Conditions)
	}
	s.operations(operations.Items)
}
