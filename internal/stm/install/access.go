package install

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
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
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/nodeconfig"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
	"github.com/shturval-updater/shturval-updater/internal/stm/mirror"
)

const (
	defaultSecret = "shturval-update-mirror"
	securityLabel = "pod-security.kubernetes.io/enforce"
	privileged    = "privileged"
)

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
	p.settings = nodeconfig.Settings{Mirror: p.location, PlainHTTP: p.opts.Mirror.PlainHTTP, DropLogin: p.opts.Anonymous}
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
	if err := p.planLogin(ctx, stored); err != nil {
		return err
	}
	if ns := p.found.namespace; ns == nil {
		p.change("Create namespace %s, which allows privileged pods", v1.Namespace)
	} else if ns.Labels[securityLabel] != privileged {
		p.change("Allow privileged pods in namespace %s", v1.Namespace)
	}
	switch login := p.login(); {
	case login == stored.Login:
	case login.Username == "":
		p.change("Take the mirror's login %q out of Secret %s", stored.Username, cmp.Or(p.secretName(), defaultSecret))
	default:
		p.change("Store the mirror's login %q in Secret %s", login.Username, p.secretName())
	}
	return nil
}

func (p *Plan) storedLogin(ctx context.Context) (clusterLogin, error) {
	secret, err := lookUp[corev1.Secret](ctx, p.cluster, client.ObjectKey{Namespace: v1.Namespace, Name: cmp.Or(p.secretName(), defaultSecret)})
	if err != nil || secret == nil {
		return clusterLogin{}, err
	}
	store, err := credentials.NewMemoryStoreFromDockerConfig(secret.Data[corev1.DockerConfigJsonKey])
	if err != nil {
		return clusterLogin{}, fmt.Errorf("the Secret %s/%s has no valid %s; delete it", v1.Namespace, secret.Name, corev1.DockerConfigJsonKey)
	}
	found, err := credentials.Credential(store)(ctx, p.location.Host)
	return clusterLogin{Login{found.Username, found.Password}, found.Username != "" && secret.Annotations[chosenAnnotation] == found.Username}, err
}

// asCluster is the mirror, with no more than the cluster is given.
func (p *Plan) asCluster() bundle.Registry {
	s := p.settings
	return bundle.Registry{
		Location: s.Mirror.String(), PlainHTTP: s.PlainHTTP, CA: []byte(s.CA),
		Credentials: registry.Logins(auth.StaticCredential(s.Mirror.Host, auth.Credential{Username: s.Username, Password: s.Password})),
	}
}

// authorization reads the updater's image with the cluster's login, and returns the header that this took.
func (p *Plan) authorization(ctx context.Context) (string, error) {
	image, err := reference.ParseDockerRef(p.image)
	if err != nil {
		return "", err
	}
	access := p.asCluster()
	access.Location = p.location.Host
	c, err := registry.New(registry.Options(access))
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
	stored, err := p.storedLogin(ctx)
	chosen := p.opts.Login.Username != "" || p.opts.ShareLogin
	if err != nil || stored.Login == p.login() && (stored.chosen || !chosen) {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.Namespace, Name: cmp.Or(p.secretName(), defaultSecret)}, Type: corev1.SecretTypeDockerConfigJson}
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
	auths := map[string]json.RawMessage{}
	delete(secret.Annotations, chosenAnnotation)
	if s := p.settings; s.Username != "" {
		auths[p.location.Host] = json.RawMessage(`{"auth":"` + base64.StdEncoding.EncodeToString([]byte(s.Username+":"+s.Password)) + `"}`)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, chosenAnnotation, s.Username)
	}
	// kubectl apply keeps a copy of the former data here.
	delete(secret.Annotations, corev1.LastAppliedConfigAnnotation)
	for server, login := range config.Auths {
		// The former password may stand under a URL, and would be picked at random.
		if host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "/"); host != p.location.Host {
			auths[server] = login
		}
	}
	config.Auths = auths
	text, err := json.Marshal(config)
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[corev1.DockerConfigJsonKey] = text
	return err
}
