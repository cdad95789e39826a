package kubelet

import (
	"context"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// variables is a container's environment.
type variables map[string]string

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand follows Kubernetes: $(NAME) is replaced if NAME is defined, and $$ is one dollar sign.
func (v variables) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := v[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

func (v variables) expandAll(args []string) (expanded []string) {
	for _, arg := range args {
		expanded = append(expanded, v.expand(arg))
	}
	return expanded
}

func (v variables) list() (list []string) {
	for name, value := range v {
		list = append(list, name+"="+value)
	}
	return list
}

func (w *worker) environment(ctx context.Context, pod *corev1.Pod) (variables, error) {
	env := variables{"HOSTNAME": pod.Name}
	for _, variable := range pod.Spec.Containers[0].Env {
		var err error
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = env.expand(variable.Value)
		case from.FieldRef != nil:
			env[variable.Name], err = w.field(pod, from.FieldRef.FieldPath)
		case from.SecretKeyRef != nil:
			env[variable.Name], err = w.secret(ctx, pod.Namespace, from.SecretKeyRef)
		default:
			err = fmt.Errorf("the sandbox cannot resolve %v", from)
		}
		if err != nil {
			return nil, fmt.Errorf("variable %s: %w", variable.Name, err)
		}
	}
	return env, nil
}

func (w *worker) field(pod *corev1.Pod, path string) (string, error) {
	value, ok := map[string]string{
		"metadata.name":           pod.Name,
		"metadata.namespace":      pod.Namespace,
		"metadata.uid":            string(pod.UID),
		"spec.nodeName":           pod.Spec.NodeName,
		"spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.podIP":            w.ip,
	}[path]
	if !ok {
		return "", fmt.Errorf("the sandbox cannot resolve %s", path)
	}
	return value, nil
}

func (w *worker) secret(ctx context.Context, namespace string, ref *corev1.SecretKeySelector) (string, error) {
	optional := ptr.Deref(ref.Optional, false)
	secret, err := w.nodes.client.CoreV1().Secrets(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if optional && apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	value, ok := secret.Data[ref.Key]
	if !ok && !optional {
		return "", fmt.Errorf("the Secret %s has no key %s", ref.Name, ref.Key)
	}
	return string(value), nil
}
