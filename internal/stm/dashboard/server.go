// Package dashboard serves the pages of "stm dashboard". They are rendered here, from watches of each cluster, and a small
// script keeps them current. Every change goes through the package admin, as the commands' do, and nothing is stored.
package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/rest"
)

const (
	headerTimeout = 10 * time.Second
	// maxForm has room for a term for each problem of a large cluster.
	maxForm = 4 << 20
)

// Context is one of the user's kubeconfig contexts. Err says why it has no Config.
type Context struct {
	Name   string
	Config *rest.Config
	Err    error
}

// Options say what the dashboard shows.
type Options struct {
	Contexts []Context
	// Management names the context of the management cluster. It may be empty, and so may SupportURL.
	Management, SupportURL string
}

// Server is a dashboard that listens.
type Server struct {
	Options
	listener net.Listener
	guard    guard
	sites    []*site
}

// Listen refuses any address but loopback: the dashboard has the user's permissions, and no TLS.
func Listen(ctx context.Context, address string, opts Options) (*Server, error) {
	if host, _, err := net.SplitHostPort(address); err != nil || !isLoopback(host) {
		return nil, fmt.Errorf("%w, such as 127.0.0.1:8080; to reach it from elsewhere, forward the port with ssh", ErrNotLoopback)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{Options: opts, listener: listener, guard: newGuard()}
	for _, c := range opts.Contexts {
		s.sites = append(s.sites, newSite(ctx, c))
	}
	return s, nil
}

// ErrNotLoopback is for an address that others could reach.
var ErrNotLoopback = errors.New("the dashboard listens only on a loopback address")

// URL is the address that lets a browser in.
func (s *Server) URL() string {
	return "http://" + s.listener.Addr().String() + "/?token=" + s.guard.token
}

// Serve returns when ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{Handler: s.guard.protect(s.routes()), ReadHeaderTimeout: headerTimeout, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/", http.FileServerFS(files))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { show(w, r, "clusters", "Clusters", s.overview()) })
	mux.HandleFunc("GET /about", func(w http.ResponseWriter, r *http.Request) { show(w, r, "about", "About", s.about()) })
	mux.HandleFunc("GET /troubleshooting", showTroubleshooting)
	mux.HandleFunc("GET /cluster", s.at(func(w http.ResponseWriter, r *http.Request, at *site) {
		show(w, r, "cluster", at.name, s.cluster(at, r.FormValue("filter")))
	}))
	for path, handler := range map[string]siteHandler{
		"manage": s.showManage, "plan": s.showPlan, "diagnosis": showDiagnosis,
		"schedule": showScheduleForm, "schedule-preview": s.showSchedulePreview, "delete-preview": showDeletePreview,
		"cycle": showCycleForm, "cycle-preview": showCyclePreview,
	} {
		mux.HandleFunc("GET /"+path, s.at(handler))
	}
	for path, do := range s.actions() {
		mux.HandleFunc("POST /"+path, s.at(act(do)))
	}
	return http.MaxBytesHandler(mux, maxForm)
}

type siteHandler func(http.ResponseWriter, *http.Request, *site)

// at finds the cluster of a request.
func (s *Server) at(handler siteHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.URL.Query().Get("context")
		switch at := s.site(name); {
		case at == nil:
			http.Error(w, fmt.Sprintf("The kubeconfig has no context %q.", name), http.StatusNotFound)
		case at.err != nil && r.URL.Path != "/cluster":
			http.Error(w, explain(at.err), http.StatusBadGateway)
		default:
			handler(w, r, at)
		}
	}
}

func (s *Server) site(name string) *site {
	if i := slices.IndexFunc(s.sites, func(at *site) bool { return at.name == name }); i >= 0 {
		return s.sites[i]
	}
	return nil
}
