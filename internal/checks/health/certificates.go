package health

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/base/safetext"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

const (
	renewRemedy  = "on each control plane, run \"kubeadm certs renew all\" and restart its static pods"
	rotateRemedy = "rotate that CA by hand, as kubeadm does not renew one"
)

// publishedCAs are where Kubernetes shows its authorities, in kube-system.
var publishedCAs = []struct{ role, configMap, key string }{
	{"The cluster's CA", "kube-root-ca.crt", "ca.crt"},
	{"The client CA", "extension-apiserver-authentication", "client-ca-file"},
	{"The front proxy's CA", "extension-apiserver-authentication", "requestheader-client-ca-file"},
}

// certificate is one that the cluster depends on.
type certificate struct {
	*x509.Certificate
	role, remedy string
}

func (c certificate) object() string { return fmt.Sprintf("%s, %s", c.role, c.Subject) }

func (s *snapshot) checkCertificates(ctx context.Context) (found report.Findings) {
	var seen []certificate
	for _, ca := range publishedCAs {
		var published corev1.ConfigMap
		if err := s.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: ca.configMap}, &published); client.IgnoreNotFound(err) != nil {
			found.Unread(ca.role, err, Certificates)
		}
		seen = append(seen, trusted(published.Data[ca.key], ca.role, rotateRemedy, s.Now)...)
	}
	if s.channelErr != nil && !absent(s.channelErr) {
		found.Unread("The channel's caBundle", s.channelErr, Certificates)
	}
	if len(s.server.chain) == 0 {
		found.Unknown(Certificates, "The API server's certificate", "this connection does not use TLS")
	}
	mirror := trusted(s.channel.Spec.CABundle, "The channel's caBundle", "put the registry's new CA into the channel's spec.caBundle", s.Now)
	return append(found, judgeCertificates(slices.Concat(seen, s.connectionCertificates(), mirror), s.Now)...)
}

// connectionCertificates are those of both ends of our own connection.
func (s *snapshot) connectionCertificates() (seen []certificate) {
	for i, c := range s.server.chain {
		if i == 0 {
			seen = append(seen, certificate{c, "The API server's certificate", renewRemedy})
		} else {
			seen = append(seen, certificate{c, "An issuer of the API server's certificate", rotateRemedy})
		}
	}
	config := rest.CopyConfig(s.Config)
	_ = rest.LoadTLSFiles(config) // A file that cannot be read has failed the connection already.
	own, _ := cert.ParseCertsPEM(config.CertData)
	// One that was issued for days comes from a login, which issues the next.
	if len(own) > 0 && (own[0].NotAfter.Sub(own[0].NotBefore) > warnAhead || s.Now.After(own[0].NotAfter)) {
		seen = append(seen, certificate{own[0], "The kubeconfig's client certificate", "get a new kubeconfig; kubeadm's is renewed by: kubeadm certs renew admin.conf"})
	}
	return seen
}

// trusted returns the certificates of a bundle, less those that a rotation has left behind in it.
func trusted(bundle, role, remedy string, now time.Time) (seen []certificate) {
	parsed, _ := cert.ParseCertsPEM(safetext.WithoutBOM([]byte(bundle))) // An empty one is usual, and the channel reports a bad one of its own.
	for _, c := range parsed {
		replaced := slices.ContainsFunc(parsed, func(other *x509.Certificate) bool {
			return other.NotAfter.After(c.NotAfter) && (bytes.Equal(other.RawSubject, c.RawSubject) || now.Sub(c.NotAfter) > warnAhead)
		})
		if !replaced {
			seen = append(seen, certificate{c, role, remedy})
		}
	}
	return seen
}

func judgeExpired(seen []certificate, now time.Time) report.Findings {
	return judgeCertificates(slices.DeleteFunc(seen, func(c certificate) bool { return !now.After(c.NotAfter) }), now)
}

func judgeCertificates(seen []certificate, now time.Time) (found report.Findings) {
	slices.SortStableFunc(seen, func(a, b certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	for i, c := range seen {
		switch {
		case slices.ContainsFunc(seen[:i], func(earlier certificate) bool { return earlier.Equal(c.Certificate) }):
		case now.After(c.NotAfter):
			found.Add(Certificates, "CertificateExpired", c.object(), "it expired at "+stamp(c.NotAfter), c.remedy)
		case c.NotAfter.Sub(now) <= warnAhead:
			found.Add(Certificates, "CertificateExpiring", c.object(), "it expires at "+stamp(c.NotAfter), c.remedy)
		case i == 0:
			found.Note(Certificates, "NextExpiry", c.role, "it is the first certificate to expire, on "+c.NotAfter.UTC().Format(time.DateOnly))
		}
	}
	return found
}
