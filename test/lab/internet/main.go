// Command internet answers for the lab's public hosts, on the loopback of the network that it runs in:
//
//	internet CERT KEY SITES REGISTRY
//
// It serves https://HOST/PATH from the file SITES/HOST/PATH, and passes /v2/ on to the registry at that address.
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"time"
)

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: internet CERT KEY SITES REGISTRY")
	}
	cert, key, sites, registry := os.Args[1], os.Args[2], os.DirFS(os.Args[3]), os.Args[4]
	mux := http.NewServeMux()
	mux.Handle("/v2/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry}))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		log.Println(r.Method, r.Host+r.URL.Path)
		http.ServeFileFS(w, r, sites, r.Host+r.URL.Path)
	})
	server := &http.Server{Addr: "127.0.0.1:443", Handler: mux, ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServeTLS(cert, key))
}
