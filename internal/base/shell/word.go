// Package shell words text for the commands that messages ask a person to run.
package shell

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Word quotes text where a POSIX shell would not take it as one word, as it is.
func Word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// FlagValue returns the last of "--flag=value" and "--flag value".
func FlagValue(args []string, flag string) (value string) {
	for i, arg := range args {
		if rest, is := strings.CutPrefix(arg, flag+"="); is {
			value = rest
		} else if arg == flag && i+1 < len(args) {
			value = args[i+1]
		}
	}
	return value
}
