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

// Gaps says, for each Gap in a release file, its line and what to write there.
func Gaps(data []byte) (gaps []string) {
	var file struct {
		Services []struct {
			Name  string
			Chart yaml.Node
		}
		Images []struct {
			Ref  string
			From yaml.Node
		}
	}
	_ = yaml.Unmarshal(data, &file) // Parse reports a file that cannot be read.
	for _, s := range file.Services {
		if s.Chart.Value == Gap {
			gaps = append(gaps, fmt.Sprintf("line %d: the chart of service %s is still %s; write %s, or delete the service", s.Chart.Line, s.Name, Gap, ChartForms))
		}
	}
	for _, image := range file.Images {
		if image.From.Value == Gap {
			gaps = append(gaps, fmt.Sprintf("line %d: the source of image %s is still %s; write %s", image.From.Line, image.Ref, Gap, ImageForms))
		}
	}
	return gaps
}
