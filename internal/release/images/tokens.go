package images

import (
	"iter"
	"regexp"
	"strings"
)

// token is a word of a string, in the characters that references are made of.
type token struct {
	// text has "/" where the string has JSON's "\/".
	text       string
	start, end int
	// key is the name that it is given to, as in KEY=token, "key": "token" and --key token.
	key string
	// whole is as in mention.
	whole bool
	// continued marks the beginning of a template or a pattern, as in app:1-${ARCH}.
	continued bool
}

const imageScheme = "docker://"

var (
	flagName    = regexp.MustCompile(`^--?[A-Za-z][\w.-]*$`)
	ipv6Host    = regexp.MustCompile(`^\[[0-9a-fA-F:]{2,39}\](:[0-9]{1,5})?/`)
	assignments = map[string]bool{"=": true, ":": true, ":=": true, ":-": true, "=>": true, ">": true}
)

func isFlag(text string) bool { return len(text) <= maxKey && flagName.MatchString(text) }

// isImageList reports whether a key speaks for more than the first word that follows it.
func isImageList(key string) bool {
	const plural = "images"
	return strings.EqualFold(key[max(0, len(key)-len(plural)):], plural)
}

func inToken(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("._-/:@+", c) >= 0
}

// tokens splits a text. It passes over lines of comment, and words that go on from a variable.
func tokens(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		content := strings.TrimSpace(text)
		var previous token
		for start, end := range spans(text) {
			word := strings.TrimRight(text[start:end], ".:")
			t := token{text: strings.ReplaceAll(word, `\/`, "/"), start: start, end: start + len(word)}
			t.key = keyOf(previous, text[previous.end:start])
			t.continued = end < len(text) && strings.IndexByte("${*%", text[end]) >= 0
			t.whole = content == t.text || isFlag(t.key) && content == t.key+"="+t.text
			previous = t
			if start > 0 && strings.IndexByte("$})*%", text[start-1]) >= 0 {
				continue
			}
			if !yield(t.unwrapped()) {
				return
			}
		}
	}
}

// unwrapped takes a reference out of docker://REF and NAME:REF. No other URL parses as one.
func (t token) unwrapped() token {
	key, rest, _ := strings.Cut(t.text, ":")
	if strings.HasPrefix(t.text, imageScheme) {
		key, rest = "image", t.text[len(imageScheme):]
	} else if strings.Contains(key, "/") || strings.HasPrefix(key, "[") || !hasHost(rest) {
		return t
	}
	if t.end-t.start == len(t.text) {
		t.text, t.start, t.key, t.whole = rest, t.end-len(rest), key, false
	}
	return t
}

func keyOf(previous token, between string) string {
	sign := strings.Trim(between, " \t\"'\\[(")
	list := strings.Trim(between, " \t\r\n\"'\\[(")
	switch {
	case assignments[sign] || sign == "" && isFlag(previous.text) || list == "=" && isImageList(previous.text):
		return previous.text
	case (list == "," || between == " ") && isImageList(previous.key) && strings.Contains(previous.text, ":"):
		return previous.key
	}
	return ""
}

// spans yields where each word starts and ends.
func spans(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		lineStart := true
		for i := 0; i < len(text); {
			c, end := text[i], wordEnd(text, i)
			switch {
			case end > i:
				if !yield(i, end) {
					return
				}
			case c == '#' && lineStart:
				comment, _, _ := strings.Cut(text[i:], "\n")
				end += len(comment)
			case strings.HasPrefix(text[i:], ":-"), c == '\\' && i+1 < len(text) && strings.IndexByte("nrt", text[i+1]) >= 0:
				end += 2
			default:
				end++
			}
			i, lineStart = end, c == '\n' || lineStart && (c == ' ' || c == '\t')
		}
	}
}

// wordEnd stops before the ":-" of ${NAME:-default}, as no tag starts with a dash.
func wordEnd(text string, i int) int {
	if text[i] == '[' {
		i += len(ipv6Host.FindString(text[i:min(len(text), i+64)]))
	} else if text[i] == ':' && (i+1 == len(text) || !inToken(text[i+1])) {
		return i
	}
	for i < len(text) && (inToken(text[i]) || strings.HasPrefix(text[i:], `\/`)) && !strings.HasPrefix(text[i:], ":-") {
		i++
	}
	return i
}
