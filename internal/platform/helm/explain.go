package helm

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxExplanation = 1000
	hidden         = "***"
	// A shorter value is hidden only in quotes, or it would take ordinary words with it.
	minBareValue = 6
)

var (
	schemaViolation = regexp.MustCompile(`^\s*- at '`)
	propertyList    = regexp.MustCompile(`properties '[^']*'(, '[^']*')+`)
	// The schema's validator quotes the value at fault, with escapes of its own.
	schemaValue = regexp.MustCompile(`(?m)^(\s*- at '[^']*': )'.*' (does not match pattern|is not valid \S+)(:.*)?`)
)

// explain puts an error of rendering on one line that is the same on every run. It hides the strings
// among the values, which may be secrets.
func explain(err error, values map[string]any) string {
	text := propertyList.ReplaceAllStringFunc(hideValues(err, values), func(list string) string {
		names := strings.Split(strings.TrimPrefix(list, "properties "), ", ")
		return "properties " + strings.Join(slices.Sorted(slices.Values(names)), ", ")
	})
	text = strings.Join(strings.Fields(strings.Join(sortViolations(strings.Split(text, "\n")), " ")), " ")
	if len(text) > maxExplanation {
		text = strings.ToValidUTF8(text[:maxExplanation], "") + " [...]"
	}
	return strings.TrimSuffix(text, ".")
}

func hideValues(err error, values map[string]any) string {
	return hide(schemaValue.ReplaceAllString(err.Error(), "$1'"+hidden+"' $2"), stringsIn(values))
}

// sortViolations orders each run of them, as the validator walks over maps.
func sortViolations(lines []string) []string {
	start := 0
	for i, line := range lines {
		if !schemaViolation.MatchString(line) {
			slices.Sort(lines[start:i])
			start = i + 1
		}
	}
	slices.Sort(lines[start:])
	return lines
}

func hide(text string, values []string) string {
	// The longest go first, as one may contain another.
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	var pairs []string
	for _, value := range values {
		if value != "" {
			pairs = append(pairs, strconv.Quote(value), `"`+hidden+`"`, "'"+value+"'", "'"+hidden+"'")
		}
		if len(value) >= minBareValue {
			pairs = append(pairs, value, hidden, base64.StdEncoding.EncodeToString([]byte(value)), hidden)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func stringsIn(value any) []string {
	var found []string
	switch v := value.(type) {
	case string:
		found = append(found, v)
	case []any:
		for _, item := range v {
			found = append(found, stringsIn(item)...)
		}
	case map[string]any:
		for _, item := range v {
			found = append(found, stringsIn(item)...)
		}
	}
	return found
}
