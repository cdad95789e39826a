package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	goruntime "runtime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Config is for clients, whose requests then come to RoundTrip and open no connection.
func (c *Cluster) Config() *rest.Config {
	return &rest.Config{Host: "http://model.invalid", Transport: c, QPS: -1}
}

type request struct {
	*http.Request
	kind
	key         client.ObjectKey
	subresource string
	body        []byte
}

// RoundTrip answers as an API server would, though without defaults, validation, pages or watches.
func (c *Cluster) RoundTrip(raw *http.Request) (*http.Response, error) {
	r, err := parse(raw)
	goruntime.Gosched() // Lets the requests of other workers come in between.
	c.mu.Lock()
	defer c.mu.Unlock()
	var answer runtime.Object
	if err == nil {
		answer, err = c.serve(r)
	}
	if refusal, is := errors.AsType[*apierrors.StatusError](err); is {
		return respond(r, int(refusal.ErrStatus.Code), &refusal.ErrStatus)
	} else if err != nil {
		c.unserved = cmp.Or(c.unserved, fmt.Errorf("the model cannot answer %s %s: %w", raw.Method, raw.URL, err))
		return nil, err
	}
	return respond(r, http.StatusOK, answer)
}

func parse(raw *http.Request) (r request, err error) {
	if r.Request = raw; raw.Body != nil {
		if r.body, err = io.ReadAll(raw.Body); err != nil {
			return r, err
		}
	}
	_, path, _ := strings.Cut(raw.URL.Path, "/v1/")
	parts := strings.Split(path, "/")
	if len(parts) > 2 && parts[0] == "namespaces" {
		r.key.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.resource == parts[0] })
	if i < 0 {
		return r, errors.New("it has no such kind")
	}
	r.kind, r.key.Name, r.subresource = kinds[i], parts[1], parts[2]
	return r, nil
}

func (c *Cluster) serve(r request) (runtime.Object, error) {
	stored := c.objects[r.resource][r.key]
	switch {
	case r.key.Name == "" && r.Method == http.MethodGet && !r.URL.Query().Has("watch"):
		return c.selected(r)
	case r.key.Name == "" && r.Method == http.MethodPost:
		return c.create(r)
	case r.key.Name == "":
	case stored == nil:
		return nil, apierrors.NewNotFound(r.groupResource(), r.key.Name)
	case r.subresource == "eviction":
		return &metav1.Status{Status: metav1.StatusSuccess}, c.evict(r, stored.(*corev1.Pod))
	case r.subresource != "" && r.subresource != "status":
	case r.Method == http.MethodGet:
		return stored, nil
	case r.Method == http.MethodPut, r.Method == http.MethodPatch:
		return c.update(r, stored)
	case r.Method == http.MethodDelete:
		return stored, c.deleteOnRequest(r, stored)
	}
	return nil, errors.ErrUnsupported
}

func (c *Cluster) selected(r request) (runtime.Object, error) {
	byLabels, labelsErr := labels.Parse(r.URL.Query().Get("labelSelector"))
	byFields, fieldsErr := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	if err := cmp.Or(labelsErr, fieldsErr); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	var items []runtime.Object
	for _, object := range c.list(r.kind, r.key.Namespace) {
		if byLabels.Matches(labels.Set(object.GetLabels())) && byFields.Matches(fieldsOf(object)) {
			items = append(items, object)
		}
	}
	list, err := scheme.New(r.GroupVersion().WithKind(r.Kind + "List"))
	if err != nil {
		return nil, err
	}
	return list, meta.SetList(list, items)
}

func fieldsOf(object client.Object) fields.Set {
	set := fields.Set{"metadata.name": object.GetName(), "metadata.namespace": object.GetNamespace()}
	if pod, is := object.(*corev1.Pod); is {
		set["spec.nodeName"], set["status.phase"] = pod.Spec.NodeName, string(pod.Status.Phase)
	}
	return set
}

func respond(r request, code int, object runtime.Object) (*http.Response, error) {
	var (
		body      []byte
		err       error
		mediaType = runtime.ContentTypeJSON
	)
	_, custom := object.(*unstructured.Unstructured)
	switch status, isStatus := object.(*metav1.Status); {
	case isStatus:
		status.APIVersion, status.Kind = "v1", "Status"
		body, err = json.Marshal(status)
	case strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata"):
		body, err = metadataOf(object)
	case custom:
		body, err = json.Marshal(object)
	default:
		if strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
			mediaType = runtime.ContentTypeProtobuf
		}
		format, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), mediaType)
		body, err = runtime.Encode(codecs.WithoutConversion().EncoderForVersion(format.Serializer, r.GroupVersion()), object)
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {mediaType}}, Body: io.NopCloser(bytes.NewReader(body)), Request: r.Request}, err
}

// metadataOf leaves it to the client to skip all other fields.
func metadataOf(object runtime.Object) ([]byte, error) {
	name := "PartialObjectMetadata"
	if meta.IsListType(object) {
		name += "List"
	}
	object = object.DeepCopyObject()
	object.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(name))
	return json.Marshal(object)
}
