package images

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// injected is the image that Istio's charts give to a container whose real image a webhook fills in.
const injected = "auto"

// place is a scalar that ends with an image reference.
type place struct {
	node   *yaml.Node
	ref    string
	object string
	// passed marks an environment value or an argument. It looks like a reference, but so does "redis:6379".
	passed bool
}

func locate(manifests []byte) ([]place, error) {
	w := walker{walked: map[*yaml.Node]bool{}}
	decoder := yaml.NewDecoder(bytes.NewReader(manifests))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return w.places, nil
		} else if err != nil {
			return nil, fmt.Errorf("read manifests: %w", err)
		}
		for _, object := range document.Content {
			w.object(object)
		}
	}
}

type walker struct {
	places []place
	// walked keeps aliases from multiplying the work.
	walked map[*yaml.Node]bool
	// name and custom describe the object being walked.
	name   string
	custom bool
}

func (w *walker) firstVisit(node *yaml.Node) bool {
	first := !w.walked[node]
	w.walked[node] = true
	return first
}

func (w *walker) object(node *yaml.Node) {
	kind := text(field(node, "kind"))
	if members := field(node, "items"); strings.HasSuffix(kind, "List") && members != nil {
		if w.firstVisit(resolve(node)) {
			for _, member := range items(members) {
				w.object(member)
			}
		}
		return
	}
	if kind == "CustomResourceDefinition" {
		return
	}
	group, _, _ := strings.Cut(text(field(node, "apiVersion")), "/")
	w.custom = strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
	w.name = kind + " " + text(field(field(node, "metadata"), "name"))
	w.walk(node)
}

func (w *walker) walk(node *yaml.Node) {
	node = resolve(node)
	if !w.firstVisit(node) {
		return
	}
	for _, item := range items(node) {
		w.walk(item)
	}
	for key, value := range pairs(node) {
		switch key {
		case "annotations", "labels":
			continue
		case "containers", "initContainers", "ephemeralContainers":
			for _, container := range items(value) {
				w.container(container)
			}
		case "volumes":
			for _, volume := range items(value) {
				w.image(field(field(volume, "image"), "reference"))
			}
		case "image":
			if w.custom && pinned(text(value)) {
				w.image(value)
			}
		}
		w.walk(value)
	}
}

func (w *walker) container(node *yaml.Node) {
	w.image(field(node, "image"))
	for _, variable := range items(field(node, "env")) {
		value := field(variable, "value")
		w.pass(value, text(value))
	}
	for _, list := range []string{"command", "args"} {
		for _, arg := range items(field(node, list)) {
			if flag, value, ok := strings.Cut(text(arg), "="); ok && strings.HasPrefix(flag, "-") {
				w.pass(arg, value)
			}
		}
	}
}

func (w *walker) image(node *yaml.Node) {
	ref := text(node)
	if ref == "" || ref == injected {
		return
	}
	// Custom resources hold templates of their own, such as "$(params.image)".
	if _, err := Normalize(ref); err != nil && w.custom {
		return
	}
	w.places = append(w.places, place{node: node, ref: ref, object: w.name})
}

func (w *walker) pass(node *yaml.Node, ref string) {
	if pinned(ref) {
		w.places = append(w.places, place{node: node, ref: ref, object: w.name, passed: true})
	}
}
