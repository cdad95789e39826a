package health

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

// selfSigned is valid for a year until the given time.
func selfSigned(t *testing.T, name string, until time.Time) (string, tls.Certificate) {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: until.AddDate(-1, 0, 0), NotAfter: until, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func TestCertificateBundles(t *testing.T) {
	ca := func(name string, days time.Duration) string {
		text, _ := selfSigned(t, name, now.Add(days*day))
		return text
	}
	soon := ca("a", 30)
	for _, tt := range []struct {
		name, bundle string
		want         []string
	}{
		{"none", "", nil},
		{"31 days", ca("b", 90) + ca("a", 31), []string{"note NextExpiry: 2027-04-01"}},
		{"30 days, seen twice", soon + soon, []string{"CertificateExpiring: CN=a"}},
		{"expired", ca("a", -400), []string{"CertificateExpired"}},
		{"rotated", ca("a", 3) + ca("a", 300), []string{"note NextExpiry"}},
		{"one of two", ca("a", 3) + ca("b", 300), []string{"CertificateExpiring: CN=a"}},
		{"byte order marks", "\uFEFF" + ca("b", 300) + "\uFEFF" + ca("a", 3), []string{"CertificateExpiring: CN=a"}},
		{"left behind long ago", ca("a", -400) + ca("b", 300), []string{"note NextExpiry"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			expect(t, judgeCertificates(trusted(tt.bundle, "A CA", "renew it", now), now), tt.want...)
		})
	}
}

func TestExpiredServerIsNamedThoughNothingCanBeRead(t *testing.T) {
	ca, identity := selfSigned(t, "kube-apiserver", time.Now().Add(-time.Hour))
	api := httptest.NewUnstartedServer(http.NotFoundHandler())
	api.TLS, api.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{identity}}, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	api.StartTLS()
	defer api.Close()
	r := Run(t.Context(), Input{Config: &rest.Config{Host: api.URL, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(ca)}}, Now: time.Now()})
	if !slices.Equal(r.Names(v1.CheckFailed), []string{"ControlPlane", "Certificates"}) || len(r.Names(v1.CheckUnknown)) != len(all)-2 {
		t.Fatalf("the report is %+v", r)
	}
	if got := r.Checks[len(all)-1].Problems[0]; got.Reason != "CertificateExpired" || got.Object != "The API server's certificate, CN=kube-apiserver" {
		t.Errorf("the problem is %+v", got)
	}
}
