// Package redact keeps secrets out of what is shown, above all the login and the query of a URL or an image reference.
// It parses nothing, as it is the address with a mistake in it that ends up in an error.
package redact

import (
	"regexp"
	"strconv"
	"strings"
)

const (
	someLogin = "LOGIN@"
	someQuery = "?QUERY"
)

// parts add up to an address. login ends with "@", and query begins with "?".
type parts struct{ scheme, login, place, query string }

var (
	scheme = regexp.MustCompile(`^[^@?:]*[a-zA-Z0-9]://`)
	// host begins an address that has no login, whatever "@" comes later.
	host      = regexp.MustCompile(`^(localhost|[\w-]+(\.[\w-]+)+|\[[0-9a-fA-F:.]+\])(:\d+)?[/?]`)
	digest    = regexp.MustCompile(`@sha\d+:[^@]*$`)
	parameter = regexp.MustCompile(`^\?[\w.-]+=`)
	// local is an image in a folder or an archive.
	local = regexp.MustCompile(`^(oci|docker-archive):([^/]|/[^/])`)
)

func split(address string) (p parts) {
	p.scheme = scheme.FindString(address)
	p.place = address[len(p.scheme):]
	// A password may hold any character, so it reaches to the last "@".
	login := digest.ReplaceAllString(p.place, "")
	login = login[:strings.LastIndex(login, "@")+1]
	// Without a scheme, the text may be a file's path or a mail address.
	marked := p.scheme != "" || strings.Contains(login, ":") || !strings.Contains(login, "/") && host.MatchString(p.place[len(login):])
	if marked && !host.MatchString(p.place) && !local.MatchString(address) {
		p.login, p.place = login, p.place[len(login):]
	}
	if i := strings.Index(p.login, "?"); i >= 0 && strings.Contains(p.login[i:], "=") {
		// That "@" may as well be part of a query.
		p.place, p.query = "", "?"+p.place
	} else if i := strings.Index(p.place, "?"); i >= 0 && (p.scheme != "" || parameter.MatchString(p.place[i:]) && strings.ContainsAny(p.place[:i], "/.:")) {
		p.place, p.query = p.place[:i], p.place[i:]
	}
	return p
}

func (p parts) masked() string {
	if p.login != "" {
		p.login = someLogin
	}
	if len(p.query) > 1 {
		p.query = someQuery
	}
	return p.scheme + p.login + p.place + p.query
}

// Address shows where a URL or a reference has a login and a query, and not what they are. Other text stays as it is.
func Address(address string) string { return split(address).masked() }

// Bare leaves them out.
func Bare(address string) string {
	p := split(address)
	return p.scheme + p.place
}

// HasLogin reports whether an address holds one.
func HasLogin(address string) bool { return split(address).login != "" }

var (
	// quotedURL may hold spaces, and word quotes that are escaped.
	quotedURL = regexp.MustCompile(`"[^\s"]*://(?:[^"\\\n]|\\.)*"`)
	word      = regexp.MustCompile(`(?:[^\s"\\]|\\\S)+`)
	// server tells the "@" of a reference from that of a user's name, such as oidc:ann@example.com.
	server = regexp.MustCompile(`://|@[^\s@/]*(/|:\d)|\?`)
)

// Text is Address for each address in a message. The typed ones are known to be addresses, and are found whatever they hold.
func Text(text string, typed ...string) string {
	if !strings.ContainsAny(text, "@?") {
		return text
	}
	for _, address := range typed {
		p := split(address)
		if strings.Contains(p.login, ":") {
			text = replace(text, p.login, someLogin)
		}
		if len(p.query) > 1 {
			text = replace(text, p.query, someQuery)
		}
	}
	text = quotedURL.ReplaceAllStringFunc(text, func(quoted string) string { return `"` + Address(quoted[1:len(quoted)-1]) + `"` })
	return word.ReplaceAllStringFunc(text, func(w string) string {
		if !server.MatchString(w) {
			return w
		}
		address := strings.TrimLeft(w, "('[<")
		before := w[:len(w)-len(address)]
		address = strings.TrimRight(address, ")']>.,:;")
		return before + Address(address) + w[len(before)+len(address):]
	})
}

// replace also finds the secret as %q prints it.
func replace(text, secret, with string) string {
	quoted := strconv.Quote(secret)
	return strings.NewReplacer(secret, with, quoted[1:len(quoted)-1], with).Replace(text)
}

// Error has Text as its message, and is still err for errors.Is and errors.As.
func Error(err error, typed ...string) error {
	if err == nil {
		return nil
	}
	if text := Text(err.Error(), typed...); text != err.Error() {
		return redacted{text, err}
	}
	return err
}

type redacted struct {
	text  string
	cause error
}

func (e redacted) Error() string { return e.text }
func (e redacted) Unwrap() error { return e.cause }
