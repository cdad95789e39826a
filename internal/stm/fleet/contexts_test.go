package fleet

import (
	"strings"
	"testing"
)

func TestSelect(t *testing.T) {
	contexts := []string{"prod-2", "prod-1", "hub", "arn:aws:eks:eu:1:cluster/prod-3", "a.b", "axb", "odd[1]"}
	for patterns, want := range map[string]string{
		"prod-*":             "prod-1 prod-2",
		"prod-2, hub,prod-?": "prod-2 hub prod-1",
		"*prod-3":            "arn:aws:eks:eu:1:cluster/prod-3",
		"a.*,odd[1]":         "a.b odd[1]",
		"hub,prod":           `no context matches "prod"`,
		"hub,":               "a context's name is empty",
	} {
		names, err := Select(contexts, strings.Split(patterns, ","))
		if err != nil {
			names = []string{err.Error()}
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s gives %s, want %s", patterns, got, want)
		}
	}
}

func TestCommandQuotesTheContext(t *testing.T) {
	for context, want := range map[string]string{"admin@prod/1": "admin@prod/1", "Bob's $lab": `'Bob'\''s $lab'`} {
		if got := commandFor("update resume", context); got != "stm update resume --context "+want {
			t.Errorf("got %s for %s", got, context)
		}
	}
}
