package helm_test

import (
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/helm"
)

// operatorChart names "split" whole in its manifest, and in parts in a hook.
const operatorChart = `{apiVersion: v1, kind: PodTemplate, metadata: {name: "{{ .Release.Name }}"}, template: {spec: {containers: [
  {name: a, image: "example.com/manager:1", args: [--manager-image, "example.com/manager:1", "--extra-image={{ .Values.extra }}"]},
  {name: b, image: "example.com/split:1"}]}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}", annotations: {helm.sh/hook: "pre-install,pre-upgrade"}},
  data: {imageRepository: example.com/split, imageTag: "1"}}`

func testOwnNames(s *site) {
	manager := s.addImage("manager", "1")
	s.addImage("split", "1")
	hidden := s.addImage("hidden", "1")
	c := source{version: "1.0.0", template: operatorChart, values: "extra: none"}
	pinned, unpinned := s.step("pinned", c), s.step("unpinned", c)
	pinned.Listed, unpinned.Unpinned = []string{hidden.Ref}, true
	hop := helm.Hop{After: []helm.Step{pinned, unpinned}}
	wantOwnNames := func() {
		s.Helper()
		changes, _ := s.helm.Forecast(s.Context(), []helm.Hop{hop})
		s.want([]string{fmt.Sprint(changes[0][0].OwnNames), fmt.Sprint(changes[0][1].OwnNames)},
			"[example.com/hidden:1 example.com/split:1]", "[example.com/manager:1 example.com/split:1]")
	}
	wantOwnNames()
	_, found := s.forecast(hop)
	s.want(found)

	s.platform.Images[1].Path, s.platform.Images[2].Path = "moved", "moved-too"
	_, found = s.forecast(helm.Hop{After: []helm.Step{pinned}})
	s.want(found, "ImageNotInRelease...will pull example.com/split:1 by that name", "will pull example.com/hidden:1 by that name")
	s.platform.Images[1].Path, s.platform.Images[2].Path = "split", "hidden"

	static := s.step("static", c)
	static.Chart.Static = []string{manager.Ref}
	for step, name := range map[*helm.Step]string{&pinned: s.mirror.Reference(manager.Artifact), &unpinned: manager.Ref, &static: manager.Ref} {
		_, err := s.apply(*step)
		s.ok(err)
		s.want([]string{s.run("kubectl", "get", "podtemplate", step.Service, "-o", "jsonpath=<{..image} {..args[1]}>")}, "<"+name+" example.com/split:1 "+name+">")
	}
	wantOwnNames()
}

func testImagesOfValues(s *site) {
	s.addImage("manager", "1")
	s.addImage("split", "1")
	c := source{version: "1.0.0", template: operatorChart}
	step := s.step("app", c)
	step.Settings = map[string]any{"extra": "example.com/extra:1"}
	_, found := s.forecast(helm.Hop{After: []helm.Step{step}})
	s.want(found, "may start the image example.com/extra:1, which release 2.15.0 lacks (PodTemplate app: argument --extra-image)")
	if _, list := s.helm.Forecast(s.Context(), []helm.Hop{{After: []helm.Step{step}}}); slices.ContainsFunc(list, func(f report.Finding) bool { return !f.Harmless }) {
		s.Errorf("an image that may not be started blocks: %+v", list)
	}

	// Each change is a new release. Only those to an image that the revision names make another.
	for i, tt := range []struct {
		change   func()
		upgraded bool
	}{
		{func() {}, true},
		{func() { s.addImage("toolbox", "1") }, false},
		{func() { s.addImage("extra", "1") }, true},
		{func() { s.platform.Images[2].Digest = digest.FromString("another toolbox") }, false},
		{func() { s.platform.Images[3].Digest = digest.FromString("another extra") }, true},
		{func() { step.Unpinned = true }, true},
	} {
		s.platform = &bundle.Release{Version: fmt.Sprintf("2.15.%d", i), Images: slices.Clone(s.platform.Images)}
		tt.change()
		step.Platform = s.platform
		if result, err := s.apply(step); err != nil || result.Changed != tt.upgraded {
			s.Errorf("change %d gave %+v, %v", i, result, err)
		}
	}
}
