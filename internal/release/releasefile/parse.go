package releasefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

const (
	apiVersion = "update.shturval.dev/v1"
	kind       = "Release"
)

// Parse reads and checks a release file.
func Parse(data []byte) (*File, error) {
	f, err := parse(data, true)
	return f, redact.Error(err)
}

// ParseKnown is Parse for an editor, which passes over the fields that it does not know.
func ParseKnown(data []byte) (*File, error) { return parse(data, false) }

func parse(data []byte, strict bool) (*File, error) {
	if err := checkCost(data); err != nil {
		return nil, explain(err)
	}
	f, err := onlyDocument(data, strict)
	// The wrong kind of file has unknown fields too, but they are not the cause.
	switch {
	case f != nil && f.Kind != "" && f.Kind != kind:
		return nil, fmt.Errorf("kind is %q; a release file has kind: %s", f.Kind, kind)
	case f != nil && f.APIVersion != "" && f.APIVersion != apiVersion:
		return nil, fmt.Errorf("apiVersion is %q; write %s", f.APIVersion, apiVersion)
	case err != nil:
		return nil, explain(err)
	}
	if err := f.checkCounts(); err != nil {
		return nil, err
	}
	if gaps := Gaps(data); len(gaps) > 0 {
		return nil, errors.New(strings.Join(gaps, "\n"))
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	return f, nil
}

func onlyDocument(data []byte, strict bool) (*File, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(strict)
	var f *File
	for f == nil {
		if err := decoder.Decode(&f); errors.Is(err, io.EOF) {
			return nil, errors.New("the file is empty; a release needs at least version and versionMap")
		} else if err != nil {
			return f, err
		}
	}
	for {
		var extra yaml.Node
		switch err := decoder.Decode(&extra); {
		case errors.Is(err, io.EOF):
			return f, nil
		case err != nil:
			return f, err
		case extra.Content[0].ShortTag() != "!!null":
			return f, fmt.Errorf("line %d: a second YAML document starts here; keep one release in a file", extra.Line)
		}
	}
}

var (
	unknownField = regexp.MustCompile(`(?s)^(line \d+): field (.*) not found in type (\S+)$`)
	wrongType    = regexp.MustCompile("(?s)^(line \\d+): cannot unmarshal \\S+(?: `.*`)? into (.+)$")
)

// explain keeps the first of the decoder's complaints, and takes the Go types out of it.
func explain(err error) error {
	typeErr, ok := errors.AsType[*yaml.TypeError](err)
	if !ok && strings.HasPrefix(err.Error(), "yaml: ") {
		// The usual causes cannot be seen in an editor, and the parser does not name them.
		return fmt.Errorf("%w (use plain spaces, not tabs or no-break spaces, and put text with punctuation in quotes)", err)
	} else if !ok {
		return err
	}
	first := typeErr.Errors[0]
	if match := unknownField.FindStringSubmatch(first); match != nil {
		return fmt.Errorf("%s: unknown field %q; the fields here are %s", match[1], match[2], fieldsOf(match[3]))
	}
	if match := wrongType.FindStringSubmatch(first); match != nil {
		return fmt.Errorf("%s: expected %s", match[1], shapeOf(match[2]))
	}
	return errors.New(first)
}

func shapeOf(goType string) string {
	switch {
	case strings.HasPrefix(goType, "[]"):
		return "a list"
	case goType == "string":
		return "one piece of text"
	case goType == "bool":
		return "true or false, without quotes"
	case fieldsOf(goType) != "":
		return "the fields " + fieldsOf(goType)
	}
	return "a mapping of names to values"
}

func fieldsOf(goType string) string {
	var names []string
	for _, section := range []any{File{}, Updater{}, Removal{}, Service{}, Kubernetes{}, Host{}, Component{}, Image{}} {
		if t := reflect.TypeOf(section); t.String() == goType {
			for field := range t.Fields() {
				names = append(names, field.Tag.Get("yaml"))
			}
		}
	}
	return strings.Join(names, ", ")
}
