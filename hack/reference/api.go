package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

const apiHead = "# API reference\n\n" +
	"The kinds are in `update.shturval.dev/v1`, and their objects in the namespace `shturval-update-system`.\n" +
	"`kubectl explain` shows the same text. A bound in quotes is the message with which the API server refuses a bad value.\n" +
	"[Troubleshooting](troubleshooting.md) has the reasons of the conditions.\n"

type schema = apiextensionsv1.JSONSchemaProps

// upstream names the types of Kubernetes by their fields, which are not listed.
var upstream = map[string]string{
	"lastTransitionTime message observedGeneration reason status type": "Condition",
	"matchExpressions matchLabels":                                     "LabelSelector",
}

func writeKind(page *bytes.Buffer, file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(text, &crd); err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		root := version.Schema.OpenAPIV3Schema
		fmt.Fprintf(page, "\n## %s\n\n%s\n", crd.Spec.Names.Kind, prose(root.Description))
		if short := crd.Spec.Names.ShortNames; len(short) > 0 {
			fmt.Fprintf(page, "\nShort name: `%s`.\n", strings.Join(short, "`, `"))
		}
		for _, part := range []string{"spec", "status"} {
			s := root.Properties[part]
			if all := slices.Concat(rules(s), rules(*root)); part == "spec" && len(all) > 0 {
				fmt.Fprintf(page, "\nRefusals: %s.\n", strings.Join(all, "; "))
			}
			fmt.Fprintf(page, "\n| Field of `%s` | Type | Meaning | Default and bounds |\n|---|---|---|---|\n", part)
			writeFields(page, "", s)
		}
	}
	return nil
}

func writeFields(page *bytes.Buffer, prefix string, parent schema) {
	for _, name := range fieldNames(parent) {
		field := parent.Properties[name]
		path, element, limits := prefix+name, field, bounds(field)
		if field.Items != nil {
			path, element = path+"[]", *field.Items.Schema
			limits = append(limits, bounds(element)...)
		}
		if slices.Contains(parent.Required, name) {
			limits = slices.Insert(limits, 0, "required")
		}
		kind, known := upstream[strings.Join(fieldNames(element), " ")]
		if !known {
			kind = typeName(element)
		}
		fmt.Fprintf(page, "| `%s` | %s | %s | %s |\n", path, kind, prose(field.Description), strings.Join(limits, "; "))
		if !known {
			writeFields(page, path+".", element)
		}
	}
}

func fieldNames(s schema) []string { return slices.Sorted(maps.Keys(s.Properties)) }

func typeName(s schema) string {
	switch {
	case s.XIntOrString:
		return "integer or string"
	case s.Type == "string" && s.Format != "":
		return s.Format
	}
	return s.Type
}

func bounds(s schema) (all []string) {
	if s.Default != nil && s.Type != "object" {
		all = append(all, fmt.Sprintf("default `%s`", strings.Trim(string(s.Default.Raw), `"`)))
	}
	if len(s.Enum) > 0 {
		var values []string
		for _, value := range s.Enum {
			values = append(values, strings.Trim(string(value.Raw), `"`))
		}
		all = append(all, "one of `"+strings.Join(values, "`, `")+"`")
	}
	return slices.Concat(all, span(s.Minimum, s.Maximum, ""), span(s.MinLength, s.MaxLength, " characters"), span(s.MinItems, s.MaxItems, " items"), rules(s))
}

func span[N int64 | float64](least, most *N, unit string) []string {
	switch {
	case least != nil && most != nil:
		return []string{fmt.Sprintf("%v to %v%s", *least, *most, unit)}
	case least != nil:
		return []string{fmt.Sprintf("%v or more%s", *least, unit)}
	case most != nil:
		return []string{fmt.Sprintf("up to %v%s", *most, unit)}
	}
	return nil
}

// rules quotes the message with which each CEL rule refuses. One that is computed has no text to show.
func rules(s schema) (all []string) {
	for _, rule := range s.XValidations {
		if rule.Message != "" {
			all = append(all, `"`+prose(rule.Message)+`"`)
		}
	}
	return all
}

// prose makes plain text fit a cell of a Markdown table.
func prose(text string) string {
	return strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`).Replace(strings.Join(strings.Fields(text), " "))
}
