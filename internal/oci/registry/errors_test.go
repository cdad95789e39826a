package registry

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"oras.land/oras-go/v2/registry/remote/errcode"
)

func TestAFullDiskIsNamed(t *testing.T) {
	for _, detail := range []any{"write /data: no space left on device", map[string]any{"Op": "write", "Err": 28.0}} {
		answer := &errcode.ErrorResponse{StatusCode: http.StatusInternalServerError, Errors: errcode.Errors{{Message: "unknown error", Detail: detail}}}
		if got := describe(answer); !strings.Contains(got, "disk is full") {
			t.Errorf("%v is described as %q", detail, got)
		}
	}
}

func TestAServerThatAnswersAHandshakeWithTextHasNoTLS(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.WriteString(conn, "<html>Bad request</html>")
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	if SpeaksTLS(t.Context(), Location{Host: listener.Addr().String()}) {
		t.Error("SpeaksTLS() = true")
	}
}
