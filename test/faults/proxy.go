// Package faults stands between the updater and a real API server, and makes its writes go wrong. See docs/testing.md.
package faults

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Fault is what becomes of a write.
type Fault string

const (
	// None passes it on.
	None Fault = "none"
	// Crash applies it, and kills the updater before the reply.
	Crash Fault = "crash"
	// Conflict refuses it with 409.
	Conflict Fault = "conflict"
	// Timeout answers 504, and does not apply it.
	Timeout Fault = "timeout"
	// LostReply applies it, and cuts the connection.
	LostReply Fault = "lost-reply"
)

var errInjected = errors.New("a fault of the test's")

// Kinds lists all but None.
var Kinds = []Fault{Crash, Conflict, Timeout, LostReply}

// Options say what a Proxy does.
type Options struct {
	// Choose is asked once for each distinct write. Its repetitions pass.
	Choose func(write string) Fault
	// Kill ends the updater at once.
	Kill func()
	// Applied is called after each write that the API server has answered, before the updater can know of that.
	Applied func()
}

// Proxy is a TLS server on loopback. It passes its clients' credentials on.
type Proxy struct {
	*httptest.Server
	opts     Options
	upstream *httputil.ReverseProxy

	mu   sync.Mutex
	seen map[string]Fault
}

// Start serves until Close.
func Start(apiServer *rest.Config, opts Options) (*Proxy, error) {
	target, err := url.Parse(apiServer.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(apiServer))
	if err != nil {
		return nil, err
	}
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	p := &Proxy{opts: opts, seen: map[string]Fault{}, upstream: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}}
	p.Server = httptest.NewUnstartedServer(p)
	p.Config.ErrorLog, p.EnableHTTP2 = quiet, true
	p.StartTLS()
	return p, nil
}

// Close also cuts the watches, for which the server would wait.
func (p *Proxy) Close() {
	_ = p.Listener.Close()
	p.CloseClientConnections()
	p.Server.Close()
}

// Writes returns the distinct writes so far, and those of them that went wrong.
func (p *Proxy) Writes() (all, hit []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all = slices.Sorted(maps.Keys(p.seen))
	return all, slices.DeleteFunc(slices.Clone(all), func(write string) bool { return p.seen[write] == None })
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") {
		p.upstream.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch fault := p.choose(identify(r, body)); fault {
	case Conflict:
		refuse(w, apierrors.NewConflict(schema.GroupResource{Resource: "objects"}, r.URL.Path, errInjected))
	case Timeout:
		refuse(w, apierrors.NewTimeoutError(errInjected.Error(), 0))
	default:
		p.apply(w, r, fault)
	}
}

func (p *Proxy) choose(write string) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, repeated := p.seen[write]; repeated {
		return None
	}
	p.seen[write] = p.opts.Choose(write)
	return p.seen[write]
}

func (p *Proxy) apply(w http.ResponseWriter, r *http.Request, fault Fault) {
	reply := httptest.NewRecorder()
	p.upstream.ServeHTTP(reply, r)
	if fault == Crash {
		p.opts.Kill()
	}
	if p.opts.Applied(); fault != None {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.Kind, status.APIVersion = "Status", "v1"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
