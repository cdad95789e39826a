// Command gates prints the table of feature gates in internal/kube/removedsetting, from Kubernetes' own source.
// It takes one version of each minor, in ascending order, and compiles nothing.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"sigs.k8s.io/yaml"
)

// states has "open", or the value that a gate is locked to, by the gate's name.
type states map[string]string

var (
	// clientGate matches an entry of client-go's table, which Kubernetes' list leaves out, up to its latest line.
	clientGate   = regexp.MustCompile(`(?m)^\t(\w+): +\{(?:\n(?:\t\t.*\n)*\t\t\{)?(.*Default: (true|false).*)$`)
	clientLocked = regexp.MustCompile(`LockToDefault: true`)
	// constant matches a gate's declaration. The list has the constant's name, which is not always the gate's.
	constant = regexp.MustCompile(`(\w+) +featuregate\.Feature += "(\w+)"`)
)

func main() {
	columns, all := []states{}, states{}
	for _, version := range os.Args[1:] {
		column := states{}
		if err := column.read(version); err != nil {
			log.Fatalf("Kubernetes %s: %v", version, err)
		}
		columns = append(columns, column)
		maps.Copy(all, column)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	fmt.Fprintf(table, "GATE\t%s\n", strings.Join(os.Args[1:], "\t"))
	for _, gate := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprint(table, gate)
		for _, column := range columns {
			fmt.Fprint(table, "\t"+cmp.Or(column[gate], "-"))
		}
		fmt.Fprintln(table)
	}
	if err := table.Flush(); err != nil {
		log.Fatal(err)
	}
}

func (s states) read(version string) error {
	text, err := moduleFile("k8s.io/kubernetes@v"+version, "test/compatibility_lifecycle/reference/versioned_feature_list.yaml")
	if err != nil {
		return err
	}
	var gates []struct {
		Name           string
		VersionedSpecs []struct{ Default, LockToDefault bool }
	}
	if err := yaml.Unmarshal(text, &gates); err != nil {
		return err
	}
	source, err := moduleFile("k8s.io/kubernetes@v"+version, "pkg/features/kube_features.go")
	if err != nil {
		return err
	}
	names := map[string]string{}
	for _, m := range constant.FindAllStringSubmatch(string(source), -1) {
		names[m[1]] = m[2]
	}
	for _, gate := range gates {
		latest := gate.VersionedSpecs[len(gate.VersionedSpecs)-1]
		s.set(cmp.Or(names[gate.Name], gate.Name), latest.LockToDefault, strconv.FormatBool(latest.Default))
	}
	text, err = moduleFile("k8s.io/client-go@v0"+strings.TrimPrefix(version, "1"), "features/known_features.go")
	for _, m := range clientGate.FindAllStringSubmatch(string(text), -1) {
		s.set(m[1], clientLocked.MatchString(m[2]), m[3])
	}
	return err
}

func (s states) set(gate string, locked bool, value string) {
	if s[gate] = "open"; locked {
		s[gate] = value
	}
}

func moduleFile(module, file string) ([]byte, error) {
	download := exec.Command("go", "mod", "download", "-json", module)
	download.Dir, download.Stderr = os.TempDir(), os.Stderr
	answer, err := download.Output()
	if err != nil {
		return nil, fmt.Errorf("download %s: %w: %s", module, err, answer)
	}
	var downloaded struct{ Dir string }
	if err := json.Unmarshal(answer, &downloaded); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(downloaded.Dir, file))
}
