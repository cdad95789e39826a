// Command app is the one binary in all of the sample platform's images.
// It serves $GREETING on port 8080 until SIGTERM. As "app exit N" it stands for a hook, and just exits.
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

func main() {
	startup := flag.Duration("startup", 0, "how long to take before listening or exiting")
	linger := flag.Duration("linger", 0, "how long to keep serving after SIGTERM, while the nodes stop routing to the pod")
	flag.Parse()
	time.Sleep(*startup)
	if flag.NArg() == 2 && flag.Arg(0) == "exit" {
		code, err := strconv.Atoi(flag.Arg(1))
		if err != nil {
			log.Fatal(err)
		}
		os.Exit(code)
	}
	if err := serve(*linger); err != nil {
		log.Fatal(err)
	}
}

func serve(linger time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	server := &http.Server{
		Addr:              ":8080",
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, os.Getenv("GREETING")+"\n")
		}),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		time.Sleep(linger)
		return server.Shutdown(context.Background())
	}
}
