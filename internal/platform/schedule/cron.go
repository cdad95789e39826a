package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/robfig/cron/v3"
)

const example = `such as "0 20 * * *"`

// fields names the fields of an expression, each with the longest step that can fire twice.
var fields = []struct {
	name    string
	maxStep int
}{{"minute", 59}, {"hour", 23}, {"day of the month", 30}, {"month", 11}, {"weekday", 7}}

var weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

var shorthands = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
	"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
}

// split returns the five fields as the parser takes them. It refuses what that would misread or panic at.
func split(expression string) ([]string, error) {
	text := strings.ToLower(strings.TrimSpace(expression))
	if long, ok := shorthands[text]; ok {
		text = long
	}
	parts := strings.Fields(text)
	switch {
	case strings.Contains(text, "tz="):
		return nil, errors.New("it must not name a zone; give the five fields alone, and set the time zone apart")
	case strings.HasPrefix(text, "@every"):
		return nil, errors.New("@every has no fixed start, so it cannot mark a window; give five fields, " + example)
	case len(parts) != len(fields):
		return nil, errors.New("it must have five fields: minute, hour, day of the month, month and weekday, " + example)
	}
	for i, part := range parts {
		items := strings.Split(part, ",")
		for j, item := range items {
			if err := checkItem(item, fields[i].maxStep); err != nil {
				return nil, fmt.Errorf("the %s %q %w", fields[i].name, part, err)
			}
			if i == len(fields)-1 {
				items[j] = withSundayAsZero(item)
			}
		}
		parts[i] = strings.Join(items, ",")
		if _, err := parse(only(i, parts[i])); err != nil {
			return nil, fmt.Errorf("the %s %q is not valid: %w", fields[i].name, part, err)
		}
	}
	return parts, nil
}

var itemForm = regexp.MustCompile(`^(?:[*?]|\w+(?:-\w+)?)(?:/(\d+))?$`)

func checkItem(item string, maxStep int) error {
	m := itemForm.FindStringSubmatch(item)
	if m == nil {
		return errors.New("is not valid: write values, ranges and steps between commas, such as 1,3-5,*/2")
	}
	if step, _ := strconv.Atoi(m[1]); step > maxStep {
		return errors.New("has a step that is longer than the field, and so would be ignored")
	}
	return nil
}

var untilSunday = regexp.MustCompile(`^(?:(\w+)-)?(?:0?7|sun)(?:/([1-7]))?$`)

// withSundayAsZero rewrites 7, and a range that ends on Sunday, as the parser's week ends on Saturday.
func withSundayAsZero(item string) string {
	m := untilSunday.FindStringSubmatch(item)
	if m == nil || strings.HasPrefix(item, "sun") {
		return item
	}
	first, err := strconv.Atoi(m[1])
	if m[1] == "" {
		return "0"
	} else if err != nil {
		first = slices.Index(weekdays, m[1])
	}
	step, _ := strconv.Atoi(m[2])
	var days []string
	for day := first; first >= 0 && day <= len(weekdays); day += max(step, 1) {
		days = append(days, strconv.Itoa(day%len(weekdays)))
	}
	if len(days) == 0 {
		return item
	}
	return strings.Join(days, ",")
}

// only is an expression that restricts one field, so that an error can name it.
func only(i int, part string) []string {
	parts := slices.Repeat([]string{"*"}, len(fields))
	parts[i] = part
	return parts
}

func parse(parts []string) (cron.Schedule, error) {
	return cron.ParseStandard(strings.Join(parts, " "))
}

func restricts(part string) bool { return !slices.Contains([]string{"*", "?", "*/1"}, part) }
