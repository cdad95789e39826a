package support

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/platform/record"
)

var ours = client.InNamespace(v1.Namespace)

// updaterParts read the updater's own objects. Their specs name Secrets and hold none, so they are kept whole.
func (c collector) updaterParts() []func(context.Context) {
	return []func(context.Context){
		listPart(c, "updater/update.yaml", &v1.ShturvalUpdateList{}, keepWhole[*v1.ShturvalUpdate], ours),
		listPart(c, "updater/schedules.yaml", &v1.ShturvalUpdateScheduleList{}, keepWhole[*v1.ShturvalUpdateSchedule], ours),
		listPart(c, "updater/pools.yaml", &v1.ShturvalNodePoolList{}, keepWhole[*v1.ShturvalNodePool], ours),
		listPart(c, "updater/node-operations.yaml", &v1.ShturvalNodeOperationList{}, keepWhole[*v1.ShturvalNodeOperation], ours),
		listPart(c, "updater/channel.yaml", &v1.ShturvalUpdateChannelList{}, keepChannel, ours),
		c.record,
	}
}

func keepWhole[O client.Object](object O) O {
	trimMetadata(object)
	return object
}

// keepChannel leaves out what is pasted from files, as that may have been the wrong file.
func keepChannel(channel *v1.ShturvalUpdateChannel) *v1.ShturvalUpdateChannel {
	trimMetadata(channel)
	channel.Spec.PublicKeys = slices.Repeat([]string{omitted}, len(channel.Spec.PublicKeys))
	if channel.Spec.CABundle != "" {
		channel.Spec.CABundle = omitted
	}
	return channel
}

func (c collector) record(ctx context.Context) {
	const name = "updater/record.yaml"
	r, err := record.Load(ctx, c.cluster)
	if err != nil {
		c.gap(name, err)
		return
	}
	c.addYAML(name, struct {
		CurrentVersion string `json:"currentVersion"`
		*record.Record
	}{r.Current, r})
}

type event struct {
	Time    time.Time `json:"time"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Object  string    `json:"object"`
	Count   int32     `json:"count,omitempty"`
	Message string    `json:"message"`
}

// events takes from the default namespace only the nodes', which Kubernetes keeps there.
func (c collector) events(ctx context.Context, namespace string) {
	name, options := "events/"+namespace+".yaml", []client.ListOption{client.InNamespace(namespace)}
	if namespace == metav1.NamespaceDefault {
		name, options = "events/nodes.yaml", append(options, client.MatchingFields{"involvedObject.kind": "Node"})
	}
	events, err := listAll(ctx, c, &corev1.EventList{}, keepEvent, options...)
	if err != nil {
		c.gap(name, err)
	}
	if err == nil || len(events) > 0 {
		slices.SortStableFunc(events, func(a, b event) int { return a.Time.Compare(b.Time) })
		c.addYAML(name, events)
	}
}

func keepEvent(e *corev1.Event) event {
	times, count := []time.Time{e.CreationTimestamp.Time, e.LastTimestamp.Time, e.EventTime.Time}, e.Count
	if e.Series != nil {
		times, count = append(times, e.Series.LastObservedTime.Time), e.Series.Count
	}
	return event{
		Time: slices.MaxFunc(times, time.Time.Compare).UTC(), Type: e.Type, Reason: e.Reason,
		Object: e.InvolvedObject.Kind + "/" + e.InvolvedObject.Name, Count: count, Message: e.Message,
	}
}
