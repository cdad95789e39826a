package releasefile

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Gap stands where a person has yet to say where a chart or an image comes from.
const Gap = "TODO"

// The forms that fill a gap.
const (
	ChartForms = "https://REPOSITORY/NAME:VERSION, oci://HOST/PATH:VERSION, a .tgz or a folder"
	ImageForms = "oci:DIR:TAG, docker-archive:FILE or HOST/PATH:TAG"
)

// imageSource is an entry under images, which may also be a plain reference.
type imageSource struct {
	Ref  string
	From yaml.Node
}

// Gaps says, for each Gap in a release file, its line and what to write there.
func Gaps(data []byte) (gaps []string) {
	type service struct {
		Name   string
		Chart  yaml.Node
		Images []imageSource
	}
	var file struct {
		NodeConfig service `yaml:"nodeConfig"`
		Services   []service
		Images     []imageSource
	}
	_ = yaml.Unmarshal(data, &file) // Parse reports a file that cannot be read, and a plain reference has no gap.
	for _, s := range append([]service{file.NodeConfig}, file.Services...) {
		if s.Chart.Value == Gap {
			gaps = append(gaps, fmt.Sprintf("line %d: the chart of service %s is still %s; write %s, or delete the service", s.Chart.Line, s.Name, Gap, ChartForms))
		}
		gaps = append(gaps, imageGaps(s.Images)...)
	}
	return append(gaps, imageGaps(file.Images)...)
}

func imageGaps(entries []imageSource) (gaps []string) {
	for _, image := range entries {
		if image.From.Value == Gap {
			gaps = append(gaps, fmt.Sprintf("line %d: the source of image %s is still %s; write %s", image.From.Line, image.Ref, Gap, ImageForms))
		}
	}
	return gaps
}
