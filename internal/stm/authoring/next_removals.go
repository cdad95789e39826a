package authoring

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/release/releasefile"
)

// replaceChart lets a service be upgraded from the chart that it had. Versions of two charts say nothing about each other.
func (n *successor) replaceChart(entry releasefile.Service, was, is string) {
	n.sayf("%s goes from the chart %s to the chart %s.", entry.Name, was, is)
	n.minor = true
	if slices.Contains(entry.Replaces, was) {
		return
	}
	n.warnf("%s gets \"replaces: %s\", so clusters upgrade it in place to %s, with the values that it has. Make sure that this is the same program.", entry.Name, was, is)
	list := n.release.field(n.serviceNode(entry.Name), "replaces")
	list.Kind, list.Tag, list.Value, list.Style, list.Content = yaml.SequenceNode, "", "", yaml.FlowStyle, nil
	for _, name := range append(slices.Clone(entry.Replaces), was) {
		appendNode(list, scalar(name))
	}
}

// removeServices comes after every other edit of the services, which go by their place in the former release.
func (n *successor) removeServices() error {
	goes := func(name string) bool { return slices.Contains(n.options.Remove, name) }
	if err := n.eachService("--remove", slices.Values(n.options.Remove), n.addRemoval); err != nil {
		return err
	}
	for i, s := range slices.Backward(n.former.Services) {
		if goes(s.Name) {
			n.release.cut(n.release.field(n.release.root(), "services"), i, i+1)
		}
	}
	if module := n.former.NodeConfig; module != nil && goes(module.Name) {
		n.release.drop(n.release.root(), "nodeConfig")
	}
	return nil
}

func (n *successor) addRemoval(entry releasefile.Service) error {
	name := entry.Name
	if _, raised := n.options.Services[name]; raised {
		return errors.New("--service gives it a new chart; choose one of the two")
	}
	for _, s := range n.former.Services {
		if slices.Contains(s.DependsOn, name) && !slices.Contains(n.options.Remove, s.Name) {
			return fmt.Errorf("service %s depends on it; remove that too, or take it out of its dependsOn first", s.Name)
		}
	}
	pairs := []*yaml.Node{scalar("name"), scalar(name), scalar("namespace"), scalar(entry.Namespace)}
	// Without the name, a cluster takes it from the release that it is on.
	if former, err := n.readSource(entry.Chart); err == nil && former.chartName() != "" {
		pairs = append(pairs, scalar("chart"), scalar(former.chartName()))
	}
	appendEntry(n.release.field(n.release.root(), "remove"), pairs...)
	n.sayf("%s is removed.", name)
	n.minor = true
	return nil
}
