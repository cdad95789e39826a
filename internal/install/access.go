package install

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/containerd"
	"github.com/shturval-updater/shturval-updater/internal/mirror"
	"github.com/shturval-updater/shturval-updater/internal/registry"
)

const (
	defaultSecret = "shturval-update-mirror"
	securityLabel = "pod-security.kubernetes.io/enforce"
	privileged    = "privileged"
)

// Login is an account of the mirror.
type Login struct{ Username, Password string }

// secretName is empty for a mirror that the cluster reads without a login.
func (p *Plan) secretName() string {
	if ch := p.found.channel; ch != nil && ch.Spec.PullSecret != "" {
		return ch.Spec.PullSecret
	}
	if p.settings.Username == "" {
		return ""
	}
	return defaultSecret
}

// planAccess settles how the cluster reaches the mirror, and tries that from here.
func (p *Plan) planAccess(ctx context.Context) error {
	p.settings = containerd.Settings{Mirror: p.location, PlainHTTP: p.opts.Mirror.PlainHTTP}
	if !p.settings.PlainHTTP {
		p.settings.CA = mirror.Certificates(p.opts.Mirror.CA)
		if ch := p.found.channel; ch != nil && p.settings.CA == "" {
			p.settings.CA = mirror.Certificates([]byte(ch.Spec.CABundle))
		}
	}
	stored, err := p.storedLogin(ctx)
	if err != nil {
		return err
	}
	login, err := p.chooseLogin(ctx, stored)
	if err != nil {
		return err
	}
	p.settings.Username, p.settings.Password = login.Username, login.Password
	if _, err := p.authorization(ctx); errors.Is(err, registry.ErrUnauthorized) {
		return fmt.Errorf("the mirror refuses the cluster's login %q; give a valid one with --pull-username and --pull-password-file", login.Username)
	} else if err != nil {
		return err
	}
	if ns := p.found.namespace; ns == nil {
		p.change("Create namespace %s, which allows privileged pods", v1.Namespace)
	} else if ns.Labels[securityLabel] != privileged {
		p.change("Allow privileged pods in namespace %s", v1.Namespace)
	}
	if login != stored {
		p.change("Store the mirror's login %q in Secret %s", login.Username, p.secretName())
	}
	return nil
}

func (p *Plan) storedLogin(ctx context.Context) (Login, error) {
	secret, err := lookUp[corev1.Secret](ctx, p.cluster, client.ObjectKey{Namespace: v1.Namespace, Name: cmp.Or(p.secretName(), defaultSecret)})
	if err != nil || secret == nil {
		return Login{}, err
	}
	store, err := credentials.NewMemoryStoreFromDockerConfig(secret.Data[corev1.DockerConfigJsonKey])
	if err != nil {
		return Login{}, fmt.Errorf("the Secret %s/%s has no valid %s; delete it", v1.Namespace, secret.Name, corev1.DockerConfigJsonKey)
	}
	found, err := credentials.Credential(store)(ctx, p.location.Host)
	return Login{found.Username, found.Password}, err
}

// readingLogin falls back on the login given for the cluster, as a machine without Docker has no other.
func (p *Plan) readingLogin(ctx context.Context, host string) (registry.Credential, error) {
	own, err := p.opts.Mirror.Credentials(ctx, host)
	if err != nil || own != (registry.Credential{}) {
		return own, err
	}
	return registry.Logins(auth.StaticCredential(p.location.Host, auth.Credential{Username: p.opts.Login.Username, Password: p.opts.Login.Password}))(ctx, host)
}

// chooseLogin never swaps the cluster's own account for the administrator's, which may be allowed to push.
func (p *Plan) chooseLogin(ctx context.Context, stored Login) (Login, error) {
	if p.opts.Login.Username != "" {
		return p.opts.Login, nil
	}
	own, err := p.opts.Mirror.Credentials(ctx, p.location.Host)
	switch {
	case err != nil:
		return Login{}, fmt.Errorf("read Docker's credentials: %w", err)
	case stored.Username != "" && stored.Username != own.Username:
		return stored, nil
	case own.RefreshToken != "" || own.AccessToken != "":
		return Login{}, errors.New("your Docker login is a token, which the kubelet cannot use; give the cluster one with --pull-username and --pull-password-file")
	case own.Username != "" && stored.Username == "":
		p.note("The cluster gets your own login. To give it one that can only read, pass --pull-username and --pull-password-file")
	}
	return Login{own.Username, own.Password}, nil
}

// authorization reads the updater's image with the cluster's login, and returns the header that this took.
func (p *Plan) authorization(ctx context.Context) (string, error) {
	s := p.settings
	image, err := reference.ParseDockerRef(p.image)
	if err != nil {
		return "", err
	}
	c, err := registry.New(registry.Options{
		Location: s.Mirror.Host, PlainHTTP: s.PlainHTTP, CA: []byte(s.CA),
		Credentials: registry.Logins(auth.StaticCredential(s.Mirror.Host, auth.Credential{Username: s.Username, Password: s.Password})),
	})
	if err != nil {
		return "", err
	}
	defer c.Close()
	// The name ends in either "@digest" or ":tag".
	return c.Authorization(ctx, reference.Path(image), image.String()[len(image.Name())+1:])
}

func (p *Plan) applyAccess(ctx context.Context) error {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1.Namespace}}
	_, err := controllerutil.CreateOrPatch(ctx, p.cluster, ns, func() error {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, securityLabel, privileged)
		return nil
	})
	if err != nil {
		return fmt.Errorf("set up namespace %s: %w", v1.Namespace, err)
	}
	if stored, err := p.storedLogin(ctx); err != nil || stored == (Login{p.settings.Username, p.settings.Password}) {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: p.secretName()}, Type: corev1.SecretTypeDockerConfigJson}
	if _, err = controllerutil.CreateOrUpdate(ctx, p.cluster, secret, func() error { return p.storeLogin(secret) }); err != nil {
		return fmt.Errorf("write Secret %s: %w", secret.Name, err)
	}
	return nil
}

// storeLogin keeps the logins for other registries.
func (p *Plan) storeLogin(secret *corev1.Secret) (err error) {
	var config struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	_ = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) // A new Secret is empty.
	pair := base64.StdEncoding.EncodeToString([]byte(p.settings.Username + ":" + p.settings.Password))
	auths := map[string]json.RawMessage{p.location.Host: json.RawMessage(`{"auth":"` + pair + `"}`)}
	for server, login := range config.Auths {
		// The former password may stand under a URL, and would be picked at random.
		if host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "/"); host != p.location.Host {
			auths[server] = login
		}
	}
	config.Auths = auths
	text, err := json.Marshal(config)
	secret.Data = map[string][]byte{corev1.DockerConfigJsonKey: text}
	return err
}
