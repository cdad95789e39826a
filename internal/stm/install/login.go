package install

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/internal/oci/registry"
)

// chosenAnnotation is on the pull Secret, and names the user that a person has picked for the cluster.
// stm 0.1.0 stored the administrator's login unasked, and left no such note.
const chosenAnnotation = "update.shturval.dev/chosen-user"

const giveALogin = "give the cluster a login that can only read, with --pull-username and --pull-password-file"

const (
	expiringLogin = "ECR's password for the user AWS lasts 12 hours, after which neither the updater nor a node could pull; " +
		"give each kubelet the ECR credential provider, and have a job renew the channel's pull Secret, or run stm install again with each new password " +
		"if pods pull under an image's original name, which that provider does not serve"
	askForExpiring = expiringLogin + "; then ask for that login with --pull-username AWS and --pull-password-file"
)

var ecrHost = regexp.MustCompile(`(?i)^[0-9]{12}\.dkr[.-]ecr(-fips)?\.`)

func expires(host string, login Login) bool {
	return login.Username == "AWS" && ecrHost.MatchString(host)
}

// Login is an account of the mirror.
type Login struct{ Username, Password string }

// clusterLogin is what the pull Secret holds.
type clusterLogin struct {
	Login
	chosen bool
}

func (p *Plan) login() Login { return Login{p.settings.Username, p.settings.Password} }

// readingLogin falls back on the login given for the cluster, as a machine without Docker has no other.
func (p *Plan) readingLogin(ctx context.Context, host string) (registry.Credential, error) {
	own, err := p.opts.Mirror.Credentials(ctx, host)
	if err != nil || own != (registry.Credential{}) {
		return own, err
	}
	return registry.Logins(auth.StaticCredential(p.location.Host, auth.Credential{Username: p.opts.Login.Username, Password: p.opts.Login.Password}))(ctx, host)
}

func (p *Plan) planLogin(ctx context.Context, stored clusterLogin) error {
	own, err := p.opts.Mirror.Credentials(ctx, p.location.Host)
	// Without them, nothing of the administrator's can be passed on or recognised.
	if err != nil && (p.opts.ShareLogin || p.opts.Login.Username == "" && stored.Username != "") {
		return fmt.Errorf("read Docker's credentials: %w", err)
	}
	login, err := chooseLogin(p.opts, stored, own)
	if err != nil {
		return err
	}
	if expires(p.location.Host, login) && login != stored.Login && p.opts.Login.Username == "" {
		return errors.New(askForExpiring)
	} else if expires(p.location.Host, login) {
		p.note("%s", expiringLogin)
	}
	p.settings.Username, p.settings.Password = login.Username, login.Password
	switch err := p.tryLogin(ctx); {
	case !errors.Is(err, registry.ErrUnauthorized) && err != nil:
		return fmt.Errorf("read the mirror as the cluster would: %w", err)
	case err != nil && login.Username == "" && ecrHost.MatchString(p.location.Host):
		return errors.New("the mirror needs a login, but " + askForExpiring)
	case err != nil && login.Username == "":
		return errors.New("the mirror needs a login, and yours stays on this machine, as it may be allowed to push; " + giveALogin +
			", or pass --share-my-login to put yours in the cluster and on every node")
	case err != nil:
		return fmt.Errorf("the mirror refuses the cluster's login %q; give a valid one with --pull-username and --pull-password-file", login.Username)
	}
	if login.Username != "" && login.Username == own.Username {
		p.note("The cluster and its nodes hold the login that you use yourself. If that can push, %s", giveALogin)
	} else if login.Username != "" && login == stored.Login && !stored.chosen && p.opts.Login.Username == "" {
		p.note("Every node gets the stored login %q, which may be an administrator's. If that can push, %s", login.Username, giveALogin)
	}
	if stored.Username != "" && stored.Username != login.Username {
		p.note("Change the password of %q in the mirror afterwards, as snapshots of etcd and backups of the nodes may still hold it", stored.Username)
	}
	return nil
}

// chooseLogin hands on the administrator's own login, which may be allowed to push, only when it is told to.
func chooseLogin(o Options, stored clusterLogin, own registry.Credential) (Login, error) {
	switch {
	case o.Login.Username != "":
		return o.Login, nil
	case o.Anonymous:
		return Login{}, nil
	case o.ShareLogin && (own.RefreshToken != "" || own.AccessToken != ""):
		return Login{}, errors.New("your Docker login is a token, which the kubelet cannot use; " + giveALogin)
	case o.ShareLogin && own.Username == "":
		return Login{}, errors.New("--share-my-login finds no login of yours for the mirror; run docker login, or " + giveALogin)
	case o.ShareLogin:
		return Login{own.Username, own.Password}, nil
	case stored.Username != "" && stored.Username == own.Username && !stored.chosen:
		return Login{}, fmt.Errorf("the cluster holds your own login %q, which may be allowed to push, and every node would get it; %s, "+
			"or pass --pull-anonymously if the mirror needs none, or --share-my-login to keep it", stored.Username, giveALogin)
	}
	return stored.Login, nil
}

// tryLogin reads all of the release, as a registry may grant permissions for each repository.
func (p *Plan) tryLogin(ctx context.Context) error {
	header, err := p.authorization(ctx)
	if err != nil {
		return err
	}
	p.settings.BasicLogin = strings.HasPrefix(header, "Basic ")
	mirror, err := bundle.OpenRepository(p.asCluster())
	if err != nil {
		return err
	}
	defer mirror.Close()
	if _, err := mirror.Versions(ctx); err != nil {
		return err
	}
	return mirror.Check(ctx, p.release)
}
