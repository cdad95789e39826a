package helm

import (
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
)

// webhookParts returns today's configurations that hold an admission webhook, and the Services that answer for it.
func (c *cluster) webhookParts(ctx context.Context, name string) ([]object, error) {
	if parts, known := c.webhooks[name]; known {
		return parts, nil
	}
	var (
		validating admissionv1.ValidatingWebhookConfigurationList
		mutating   admissionv1.MutatingWebhookConfigurationList
		parts      []object
	)
	if err := errors.Join(c.reader.List(ctx, &validating), c.reader.List(ctx, &mutating)); err != nil {
		return nil, err
	}
	add := func(kind, configuration, webhook string, client admissionv1.WebhookClientConfig) {
		if webhook != name {
			return
		}
		parts = append(parts, objectNamed(admissionv1.SchemeGroupVersion.WithKind(kind), "", configuration))
		if service := client.Service; service != nil {
			parts = append(parts, objectNamed(corev1.SchemeGroupVersion.WithKind("Service"), service.Namespace, service.Name))
		}
	}
	for _, configuration := range validating.Items {
		for _, webhook := range configuration.Webhooks {
			add("ValidatingWebhookConfiguration", configuration.Name, webhook.Name, webhook.ClientConfig)
		}
	}
	for _, configuration := range mutating.Items {
		for _, webhook := range configuration.Webhooks {
			add("MutatingWebhookConfiguration", configuration.Name, webhook.Name, webhook.ClientConfig)
		}
	}
	parts, err := c.existing(ctx, parts)
	if err == nil {
		c.webhooks[name] = parts
	}
	return parts, err
}
