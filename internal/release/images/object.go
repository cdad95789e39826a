package images

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// object is what the scanner needs to know of a Kubernetes object.
type object struct {
	// name is its kind and its name.
	name string
	// custom marks a custom resource, and immutable what the API server would refuse to change.
	custom, secret, immutable bool
	// encoded is its field of base64 values.
	encoded *yaml.Node
	node    *yaml.Node
}

var immutableKinds = []string{"StorageClass", "VolumeAttributesClass", "PersistentVolume", "PersistentVolumeClaim", "ControllerRevision"}

func newObject(node *yaml.Node) *object {
	kind := text(field(node, "kind"))
	group, _, _ := strings.Cut(text(field(node, "apiVersion")), "/")
	o := &object{
		name:   fmt.Sprintf("%.253s %.253s", kind, text(field(field(node, "metadata"), "name"))),
		custom: strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io"), secret: kind == "Secret", node: node,
	}
	immutable := resolve(field(node, "immutable"))
	o.immutable = slices.Contains(immutableKinds, kind) || immutable != nil && slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(immutable.Value))
	switch kind {
	case "Secret":
		o.encoded = field(node, "data")
	case "ConfigMap":
		o.encoded = field(node, "binaryData")
	}
	return o
}

var checksumKey = regexp.MustCompile(`(?i)checksum|hash|sha256`)

// checksummed names the ConfigMaps and Secrets of a workload that restarts by a checksum of them.
// The chart has taken that sum already, so the pods would not notice a later change.
func (o *object) checksummed() (names []string) {
	template := field(field(o.node, "spec"), "template")
	for key := range pairs(field(field(template, "metadata"), "annotations")) {
		if checksumKey.MatchString(key) {
			return settingsOf(field(template, "spec"), map[*yaml.Node]bool{}, nil)
		}
	}
	return nil
}

func settingsOf(node *yaml.Node, seen map[*yaml.Node]bool, names []string) []string {
	if node = resolve(node); seen[node] {
		return names
	}
	seen[node] = true
	for _, item := range items(node) {
		names = settingsOf(item, seen, names)
	}
	for key, value := range pairs(node) {
		switch key {
		case "configMap", "configMapRef", "configMapKeyRef":
			names = append(names, "ConfigMap "+text(field(value, "name")))
		case "secret", "secretRef", "secretKeyRef":
			names = append(names, "Secret "+text(field(value, "name"))+text(field(value, "secretName")))
		default:
			names = settingsOf(value, seen, names)
		}
	}
	return names
}
