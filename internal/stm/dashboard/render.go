package dashboard

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/internal/platform/schedule"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

//go:embed static templates troubleshooting.md
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"link": link, "ago": ago, "span": span, "tone": tone, "words": words, "sentence": sentence,
	"outcome": report.Of, "join": strings.Join, "inZone": schedule.FormatIn, "short": admin.ShortDuration,
	"targetTerms": admin.TargetTerms, "timingTerms": admin.TimingTerms, "poolTerms": admin.PoolTerms,
	"stamp": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
}).ParseFS(files, "templates/*.html"))

// show writes a page or, for the script, only the part of it that changes.
func show[T any](w http.ResponseWriter, r *http.Request, name, title string, data T) {
	if r.URL.Query().Has("live") {
		write(w, name+"-live", data)
		return
	}
	var body bytes.Buffer
	if err := templates.ExecuteTemplate(&body, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	write(w, "frame", struct {
		Name, Title string
		Body        template.HTML
	}{name, title, template.HTML(body.String())})
}

func write[T any](w http.ResponseWriter, name string, data T) {
	var out bytes.Buffer
	if err := templates.ExecuteTemplate(&out, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = out.WriteTo(w) // The browser may have left.
}

// writeResult writes a part of a dialog, or the error in its place.
func writeResult[T any](w http.ResponseWriter, name string, data T, err error) {
	if err != nil {
		write(w, "error", explain(err))
		return
	}
	write(w, name, data)
}

// link is relative, as all pages lie side by side. more holds names and values in turn.
func link(path, context string, more ...string) string {
	query := url.Values{"context": {context}}
	for i := 0; i+1 < len(more); i += 2 {
		query.Set(more[i], more[i+1])
	}
	return path + "?" + query.Encode()
}

func ago(t time.Time) string {
	if since := time.Since(t); since >= time.Minute {
		return duration.ShortHumanDuration(since) + " ago"
	}
	return "just now"
}

func span(from, to time.Time) string { return duration.HumanDuration(max(0, to.Sub(from))) }

// tones gives each state its colour. Every other is grey.
var tones = map[string]string{
	"Idle": "good", "Completed": "good", "Passed": "good",
	"Updating": "busy", "Running": "busy", "Stopping": "busy", "Unfinished": "busy",
	"UpdatePaused": "warn", "Paused": "warn", "Stopped": "warn", "Waived": "warn", "Unknown": "warn", "Warning": "warn",
	"Blocked": "bad", "Failed": "bad",
}

func tone(state string) string { return cmp.Or(tones[state], "quiet") }

// words writes "Not started" for NotStarted.
func words(name string) string {
	var out strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(name[i-1])) && (i+1 == len(name) || !unicode.IsUpper(rune(name[i+1]))) {
			out.WriteString(" " + string(unicode.ToLower(r)))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// explain words an error, and names a refusal by RBAC as such. An admission policy's refusal has lost its type by then.
func explain(err error) string {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case answered && apierrors.IsForbidden(err) && strings.Contains(status.Error(), " cannot "):
		return "Refused by RBAC: " + status.Error()
	case answered && apierrors.IsUnauthorized(err):
		return "The cluster does not accept this context's credentials"
	}
	return sentence(err.Error())
}

// away is true for an error that is no answer of the API server's.
func away(err error) bool {
	return err != nil && !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) && !apierrors.IsNotFound(err)
}

type aboutPage struct {
	overview
	Version, Platform, SupportURL string
}

func (s *Server) about() aboutPage {
	return aboutPage{s.overview(), buildinfo.Version, runtime.GOOS + "/" + runtime.GOARCH, s.SupportURL}
}

// showTroubleshooting renders the page of the manual, of which "make generate" keeps a copy here.
func showTroubleshooting(w http.ResponseWriter, r *http.Request) {
	var page bytes.Buffer
	text, err := files.ReadFile("troubleshooting.md")
	if err == nil {
		err = goldmark.New(goldmark.WithExtensions(extension.Table)).Convert(text, &page)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	show(w, r, "troubleshooting", "Troubleshooting", template.HTML(page.String()))
}
