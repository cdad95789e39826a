package kubelet

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var probeClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// probe reports readiness until ctx ends or ended is closed. It asks more often than the pod
// says, to be quick, but bears with failures for as long as a kubelet would.
func (w *worker) probe(ctx context.Context, container corev1.Container, ended <-chan struct{}) {
	var patience time.Duration
	if probe := container.ReadinessProbe; probe != nil {
		patience = time.Duration(probe.PeriodSeconds*probe.FailureThreshold) * time.Second
	}
	var lastSuccess time.Time
	for {
		passed, period := w.passes(ctx, container), retryDelay
		if passed {
			lastSuccess, period = time.Now(), 2*time.Second
		}
		if ready := passed || time.Since(lastSuccess) < patience; ready != w.state.Load().ready {
			w.report(func(s *state) { s.ready = ready })
		}
		select {
		case <-ctx.Done():
			return
		case <-ended:
			return
		case <-time.After(period):
		}
	}
}

func (w *worker) passes(ctx context.Context, container corev1.Container) bool {
	if container.ReadinessProbe == nil || container.ReadinessProbe.HTTPGet == nil {
		return true
	}
	get := container.ReadinessProbe.HTTPGet
	port := get.Port.String()
	for _, named := range container.Ports {
		if named.Name == port {
			port = strconv.Itoa(int(named.ContainerPort))
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(w.ip, port)+get.Path, http.NoBody)
	if err != nil {
		return false
	}
	resp, err := probeClient.Do(req)
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	return resp.StatusCode < http.StatusBadRequest
}
