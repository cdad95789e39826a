package releasefile

import (
	"fmt"
	"slices"
	"strings"
)

// checkOrder makes sure that the services can be updated in an order that honours dependsOn.
func (f *File) checkOrder() error {
	services := map[string]Service{}
	for _, s := range f.Services {
		services[s.Name] = s
	}
	for _, s := range f.Services {
		for _, name := range s.DependsOn {
			needed, known := services[name]
			switch {
			case f.NodeConfig != nil && name == f.NodeConfig.Name:
				return fmt.Errorf("service %s depends on %s, which is the nodeConfig and always comes first; drop the dependency", s.Name, name)
			case !known:
				return fmt.Errorf("service %s depends on %q, which is not among the services", s.Name, name)
			case s.BeforeKubernetes && !needed.BeforeKubernetes:
				return fmt.Errorf("service %s is updated before Kubernetes but depends on %s, which comes after; set beforeKubernetes on both", s.Name, name)
			}
		}
	}
	cleared := map[string]bool{}
	for _, s := range f.Services {
		if cycle := findCycle(services, cleared, nil, s.Name); cycle != nil {
			return fmt.Errorf("services depend on each other in a circle: %s", strings.Join(cycle, " -> "))
		}
	}
	return nil
}

func findCycle(services map[string]Service, cleared map[string]bool, path []string, name string) []string {
	if cleared[name] {
		return nil
	}
	if i := slices.Index(path, name); i >= 0 {
		return append(path[i:], name)
	}
	for _, needed := range services[name].DependsOn {
		if cycle := findCycle(services, cleared, append(path, name), needed); cycle != nil {
			return cycle
		}
	}
	cleared[name] = true
	return nil
}
