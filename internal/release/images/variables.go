package images

import (
	"regexp"
	"strings"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"
)

// maxExpanded bounds the strings in which variables are filled in, as they grow with it.
const maxExpanded = 4096

// variableUse matches the kubelet's $(NAME), and the $$ that escapes it.
var variableUse = regexp.MustCompile(`\$\$|\$\([^()$]+\)`)

// variablesOf returns those of a container's variables that may be part of a reference, by "$(NAME)".
func variablesOf(container *yaml.Node) map[string]string {
	variables := map[string]string{}
	for _, variable := range items(field(container, "env")) {
		name := text(field(variable, "name"))
		if value, _ := expand(text(field(variable, "value")), variables); value != "" && len(value) <= maxReference && hintOf(words(name), saysNothing) != saysCredential {
			variables["$("+name+")"] = value
		}
	}
	return variables
}

// expand also returns the values that it has filled in.
func expand(text string, variables map[string]string) (expanded string, used []string) {
	if len(text) > maxExpanded || !strings.Contains(text, "$(") {
		return text, nil
	}
	expanded = variableUse.ReplaceAllStringFunc(text, func(use string) string {
		if value, ok := variables[use]; ok {
			used = append(used, value)
			return value
		}
		return use
	})
	return expanded, used
}

// expanded notes the references that the kubelet puts together, as from $(REGISTRY)/app:$(TAG).
func (s *scanner) expanded(text string, at place) {
	full, used := expand(text, at.variables)
	if len(used) == 0 {
		return
	}
	at.fixed = true
	whole, in := text+" "+strings.Join(used, " "), &scalar{value: full, document: at.document}
	spelt := map[string]bool{}
	for t := range tokens(whole) {
		spelt[t.text] = !t.continued
	}
	for t := range tokens(full) {
		if spelt[t.text] || !strings.Contains(t.text, ":") {
			continue
		}
		s.token(in, t, at.of(t))
		for _, value := range used {
			if piece, ok := parse(value); ok && !reference.IsNameOnly(piece.Named) && strings.Contains(t.text, value) {
				s.composed(piece, lookAlike, at)
			}
		}
	}
}
