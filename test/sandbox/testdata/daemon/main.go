// Command daemon shows how the simulated nodes start a binary: it prints its arguments and
// environment, and is ready once the file "ready" exists in its home.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	fmt.Println("started with", os.Getenv("DETAILS"))
	go func() { log.Fatal(http.ListenAndServe(os.Args[2], http.FileServer(http.Dir(os.Getenv("HOME"))))) }()
	<-ctx.Done()
	fmt.Println("got SIGTERM")
}
