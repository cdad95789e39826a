package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
)

// ShutdownGrace is how long requests get to finish. A load repeats what is cut off after that.
const ShutdownGrace = 10 * time.Second

// LoadTLS reads a server's certificate and key from PEM files.
func LoadTLS(certFile, keyFile string) (*tls.Config, error) {
	pair, err := safetext.LoadKeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("read the certificate %s and its key %s: %w", certFile, keyFile, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// Serve answers on a listener until ctx ends. It writes a line to faults for each request
// that fails through the server's own fault, such as a full disk, and nothing else.
func (r *Registry) Serve(ctx context.Context, listener net.Listener, faults io.Writer) error {
	logger := log.New(faults, "", log.LstdFlags)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			r.ServeHTTP(&faultWriter{ResponseWriter: w, request: req, log: logger}, req)
		}),
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       5 * time.Minute,
		// Every probe for TLS and every port scan would leave a line.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	defer func() { _ = server.Close() }()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), ShutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		logger.Printf("Cut off the requests that had not finished after %s.", ShutdownGrace)
	}
	return nil
}

// faultWriter logs an answer of status 5xx. It leaves out the query, which holds an upload's token.
type faultWriter struct {
	http.ResponseWriter
	request *http.Request
	log     *log.Logger
	status  int
}

func (w *faultWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *faultWriter) Write(body []byte) (int, error) {
	if w.status >= http.StatusInternalServerError {
		w.log.Printf("%s %s: %d %.500s", w.request.Method, w.request.URL.EscapedPath(), w.status, bytes.TrimSpace(body))
		w.status = 0
	}
	return w.ResponseWriter.Write(body)
}
