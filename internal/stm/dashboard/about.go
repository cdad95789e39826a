package dashboard

import (
	"bytes"
	"html/template"
	"net/http"
	"runtime"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/shturval-updater/shturval-updater/internal/base/buildinfo"
)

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
