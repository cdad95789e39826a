package helmchart

import (
	"fmt"
	"io"
	"regexp"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// These hold for a chart and all its subcharts together. Helm's own limit starts anew in each packaged subchart.
const (
	maxUnpackedSize = 100 << 20
	maxEntries      = 20000
	maxPathLength   = 1024
	maxNesting      = 10
	maxSubcharts    = 1000

	maxYAMLSize     = 4 << 20
	maxExpandedYAML = 32 << 20
	maxYAMLDepth    = 100
)

var errTooLarge = fmt.Errorf("unpacked, the chart is over the limit of %d MiB", maxUnpackedSize>>20)

// The files that Helm looks into when it loads a chart.
var (
	packagedSubchart = regexp.MustCompile(`^(charts/[^_./][^/]*/)*charts/[^_./][^/]*\.tgz$`)
	decodedYAML      = regexp.MustCompile(`^(charts/[^_./][^/]*/)*(values\.yaml|(Chart|requirements)\.(yaml|lock))$`)
)

// tally adds up what a chart will cost, before Helm loads it.
type tally struct {
	entries        int
	size, inflated int64
	yaml           safetext.YAMLBudget
}

func newTally() *tally {
	return &tally{yaml: safetext.YAMLBudget{Size: maxExpandedYAML, Depth: maxYAMLDepth}}
}

func (t *tally) add(name string, size int64) error {
	t.entries++
	switch {
	case t.entries > maxEntries:
		return fmt.Errorf("the chart is over the limit of %d files and folders", maxEntries)
	case len(name) > maxPathLength:
		return fmt.Errorf("the path %.60q... is over the limit of %d bytes", name, maxPathLength)
	case size > maxUnpackedSize-t.size:
		return errTooLarge
	}
	t.size += max(size, 0)
	return nil
}

// inspect reads a file if Helm would make more of it than its bytes. Its name is relative to the chart.
func (t *tally) inspect(name string, content io.Reader, nesting int) (err error) {
	switch {
	case packagedSubchart.MatchString(name):
		err = t.archive(content, nesting+1)
	case decodedYAML.MatchString(name):
		err = t.yamlFile(content)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (t *tally) yamlFile(content io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(content, maxYAMLSize+1))
	if err != nil {
		return err
	}
	if len(text) > maxYAMLSize {
		return fmt.Errorf("the file is over the limit of %d MiB", maxYAMLSize>>20)
	}
	return t.yaml.Check(text)
}

func checkSubcharts(c *chart.Chart) error {
	if copies(c) > 1+maxSubcharts {
		return fmt.Errorf("the chart is over the limit of %d subcharts, counting each alias", maxSubcharts)
	}
	return nil
}

// copies counts the charts that Helm renders for c, up to just over the limit. Aliases multiply from level to level.
func copies(c *chart.Chart) int {
	uses := map[string]int{}
	for _, dependency := range c.Metadata.Dependencies {
		uses[dependency.Name]++
	}
	total := 1
	for _, subchart := range c.Dependencies() {
		total = min(total+max(uses[subchart.Name()], 1)*copies(subchart), 2+maxSubcharts)
	}
	return total
}
