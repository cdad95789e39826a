package controlplane

import (
	"crypto/rand"
	"errors"
	"os"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/shturval-updater/shturval-updater/test/loopback"
)

const (
	caFile         = "ca.crt"
	certFile       = "server.crt"
	keyFile        = "server.key"
	signingKeyFile = "service-accounts.key"
	tokenFile      = "tokens.csv"
)

func (c *ControlPlane) writeCredentials() error {
	cert, certErr := loopback.NewCertificate()
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		caFile:         cert.CA,
		certFile:       cert.Cert,
		keyFile:        cert.Key,
		signingKeyFile: signingKey,
		tokenFile:      []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	c.Config = &rest.Config{
		Host:            "https://" + c.apiPort.Address(),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: cert.CA},
		QPS:             -1,
	}
	c.Kubeconfig = c.path("kubeconfig")
	var err error
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return errors.Join(err, WriteKubeconfig(c.Kubeconfig, c.Config.Host, cert.CA, token, "default"))
}

// WriteKubeconfig writes a kubeconfig for the bearer of token.
func WriteKubeconfig(path, server string, ca []byte, token, namespace string) error {
	const name = "sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}
