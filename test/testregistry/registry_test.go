package testregistry_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"syscall"
	"testing"

	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func repository(t *testing.T, r *testregistry.Registry, password string) *remote.Repository {
	t.Helper()
	repo, err := remote.NewRepository(r.Host + "/team/app")
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	repo.PlainHTTP = !roots.AppendCertsFromPEM(r.CA)
	repo.Client = &auth.Client{
		Client: &http.Client{Transport: &http.Transport{
			TLSClientConfig:   &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			DisableKeepAlives: true,
		}},
		Credential: auth.StaticCredential(r.Host, auth.Credential{Username: "ann", Password: password}),
	}
	return repo
}

func TestContentSurvivesARestartUntilDeleted(t *testing.T) {
	r := testregistry.Start(t, testregistry.Options{})
	repo := repository(t, r, "")
	blob, err := oras.PushBytes(t.Context(), repo, "", []byte("data"))
	if err != nil {
		t.Fatal(err)
	}
	r.Stop()
	if _, err := repo.Exists(t.Context(), blob); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("while stopped: %v, want connection refused", err)
	}
	if err := r.Restart(); err != nil {
		t.Fatal(err)
	}
	if found, err := repo.Exists(t.Context(), blob); err != nil || !found {
		t.Fatalf("after Restart: found = %t, %v", found, err)
	}
	if err := r.DeleteBlob(blob.Digest); err != nil {
		t.Fatal(err)
	}
	if found, err := repo.Exists(t.Context(), blob); err != nil || found {
		t.Fatalf("after DeleteBlob: found = %t, %v", found, err)
	}
}

func TestTLSAndPassword(t *testing.T) {
	r := testregistry.Start(t, testregistry.Options{TLS: true, Username: "ann", Password: "right"})
	if _, err := oras.PushBytes(t.Context(), repository(t, r, "right"), "", []byte("data")); err != nil {
		t.Errorf("the right password: %v", err)
	}
	if _, err := oras.PushBytes(t.Context(), repository(t, r, "wrong"), "", []byte("data")); err == nil {
		t.Error("a wrong password was accepted")
	}
}
