package cli

import (
	"errors"
	"fmt"
	"slices"
)

// parsedFlag is the value of a flag whose text has to be parsed. kind names it in the help.
type parsedFlag[T any] struct {
	value *T
	kind  string
	parse func(text string) (T, error)
}

func (f parsedFlag[T]) String() string { return fmt.Sprint(*f.value) }

func (f parsedFlag[T]) Type() string { return f.kind }

func (f parsedFlag[T]) Set(text string) (err error) {
	*f.value, err = f.parse(text)
	return err
}

// choiceFlag takes one of the choices, and answers anything else with the advice.
func choiceFlag[T ~string](value *T, kind, advice string, choices ...T) parsedFlag[T] {
	return parsedFlag[T]{value, kind, func(text string) (T, error) {
		if !slices.Contains(choices, T(text)) {
			return "", errors.New(advice)
		}
		return T(text), nil
	}}
}
