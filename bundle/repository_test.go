package bundle_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/test/testregistry"
)

func TestRepositoryReadsWhatWasLoaded(t *testing.T) {
	t.Parallel()
	p, m, ctx := newPublisher(t), newMirror(t), t.Context()
	repository := m.open()
	if versions := must(repository.Versions(ctx))(t); len(versions) > 0 {
		t.Errorf("an empty registry has the versions %v", versions)
	}
	_, _, err := repository.Map(ctx, "stable", p.keys())
	wantError(t, err, bundle.ErrNotFound, "no version map for channel stable")

	older := p.build()
	p.edit("versions.yaml", "revision: 9", "revision: 10")
	m.load(p.build())
	m.load(older)
	for _, stray := range []string{"latest", "2.16", "v2.17.0", "2024-01-15"} {
		m.retag("shturval/release", "2.15.0", stray)
	}
	for _, stray := range []string{"stable-011", "stable-eu-12", "13"} {
		m.retag("shturval/channel", "stable-9", stray)
	}
	if versions := must(repository.Versions(ctx))(t); !slices.Equal(versions, []string{"2.15.0"}) {
		t.Errorf("versions = %v", versions)
	}
	versions, _, err := repository.Map(ctx, "stable", p.keys())
	if err != nil || versions.Revision != 10 {
		t.Fatalf("Map() = %v, %v; want revision 10", versions, err)
	}
	release, pin, err := repository.Release(ctx, "v2.15.0", append(bundle.Keys{newKey(t).Public()}, p.keys()...))
	ok(t, err)
	if pinned := must(repository.ReleaseAt(ctx, pin, p.keys()))(t); pinned.Version != "2.15.0" || pin != contents(t, older).Releases[0].Digest {
		t.Errorf("%s is release %s", pin, pinned.Version)
	}
	image := release.Images[1]
	if got, want := repository.Reference(image.Artifact), m.Location+"/team/web:1.0@"+image.Digest.String(); got != want {
		t.Errorf("Reference() = %s, want %s", got, want)
	}
	_, _, err = repository.Release(ctx, "2.14.0", p.keys())
	wantError(t, err, bundle.ErrNotFound, "release 2.14.0")
	_, err = repository.ReleaseAt(ctx, pin, nil)
	wantError(t, err, bundle.ErrUntrusted)

	ok(t, repository.Check(ctx, release))
	m.storage.Stop()
	ok(t, repository.Check(ctx, release)) // It asks for nothing that it has seen.
}

func TestRepositoryRefusesReplays(t *testing.T) {
	t.Parallel()
	p, m, ctx := newPublisher(t), newMirror(t), t.Context()
	file := p.build()
	m.load(file)

	m.retag("shturval/release", "2.15.0", "2.16.0")
	_, _, err := m.open().Release(ctx, "2.16.0", p.keys())
	wantError(t, err, bundle.ErrMismatch, "release 2.16.0", "holds release 2.15.0")

	m.retag("shturval/channel", "stable-9", "stable-10")
	wantError(t, m.complete(p.keys()), bundle.ErrMismatch, "stable-10", "revision 9")
	m.retag("shturval/channel", "stable-9", "fast-9")
	_, _, err = m.open().Map(ctx, "fast", p.keys())
	wantError(t, err, bundle.ErrMismatch, "channel stable")

	// A stranger's map is the highest, so the genuine one below it must not be used.
	stranger := newPublisher(t)
	stranger.edit("versions.yaml", "revision: 9", "revision: 11")
	forged := stranger.build()
	m.load(forged)
	wantError(t, m.complete(p.keys()), bundle.ErrUntrusted, "stable-11")

	// Nor does a genuine signature vouch for anything but its own map.
	signatureOf := func(file string) string { return "sha256-" + contents(t, file).Maps[0].Digest.Encoded() + ".sig" }
	m.retag("shturval/channel", signatureOf(file), signatureOf(forged))
	wantError(t, m.complete(p.keys()), bundle.ErrUntrusted, "stable-11")
}

func TestRepositoryTellsFailuresApart(t *testing.T) {
	t.Parallel()
	secure := testregistry.Start(t, testregistry.Options{TLS: true, Username: "reader", Password: "right"})
	plain, stopped, broken := testregistry.Start(t, testregistry.Options{}), testregistry.Start(t, testregistry.Options{}), newMirror(t)
	stopped.Stop()
	broken.storage.Stop()
	login := func(password string) func(context.Context, string) (bundle.Credential, error) {
		return func(context.Context, string) (bundle.Credential, error) {
			return bundle.Credential{Username: "reader", Password: password}, nil
		}
	}
	p := newPublisher(t)
	working := bundle.Registry{Location: "https://" + secure.Host + "/platform/", CA: secure.CA, Credentials: login("right")}
	must(tryLoad(t, bundle.LoadOptions{To: []bundle.Registry{working}}, p.build()))(t)

	for name, tt := range map[string]struct {
		registry bundle.Registry
		want     error
		words    string
	}{
		"private CA and login":      {registry: working},
		"no login":                  {bundle.Registry{Location: working.Location, CA: secure.CA}, bundle.ErrUnauthorized, "asks for credentials"},
		"wrong password":            {bundle.Registry{Location: working.Location, CA: secure.CA, Credentials: login("s3cret")}, bundle.ErrUnauthorized, "refused access"},
		"unknown CA":                {bundle.Registry{Location: working.Location}, bundle.ErrTLS, "not trusted"},
		"HTTP to a TLS port":        {bundle.Registry{Location: secure.Host, PlainHTTP: true}, bundle.ErrTLS, "speaks HTTPS"},
		"TLS to an HTTP port":       {bundle.Registry{Location: plain.Host}, bundle.ErrTLS, "plain HTTP"},
		"https:// never falls back": {bundle.Registry{Location: "https://" + plain.Host, PlainHTTP: true}, bundle.ErrTLS, "given with https://"},
		"stopped":                   {bundle.Registry{Location: stopped.Host, PlainHTTP: true}, bundle.ErrUnreachable, stopped.Host},
		"bad gateway":               {broken.Registry, bundle.ErrUnreachable, "502"},
	} {
		t.Run(name, func(t *testing.T) {
			repository := must(bundle.OpenRepository(tt.registry))(t)
			defer repository.Close()
			_, _, mapErr := repository.Map(t.Context(), "stable", p.keys())
			_, _, releaseErr := repository.Release(t.Context(), "2.15.0", p.keys())
			for _, err := range []error{mapErr, releaseErr} {
				if tt.want == nil {
					ok(t, err)
					continue
				}
				wantError(t, err, tt.want, tt.words)
				if strings.Contains(err.Error(), "s3cret") {
					t.Errorf("the password is in %q", err)
				}
			}
		})
	}
}

func TestAStalledRegistryEndsWithTheContext(t *testing.T) {
	t.Parallel()
	m := newMirror(t)
	m.play(func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.WriteString(w, `{"tags": [`)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := m.open().Versions(ctx)
	wantError(t, err, bundle.ErrUnreachable)
}

func TestOpenRepositoryNormalisesTheLocation(t *testing.T) {
	t.Parallel()
	for _, location := range []string{"example.com:5000/a/b", "https://example.com:5000/a/b/", "oci://example.com:5000/a/b"} {
		if got := must(bundle.OpenRepository(bundle.Registry{Location: location}))(t).Location(); got != "example.com:5000/a/b" {
			t.Errorf("%s became %s", location, got)
		}
	}
	for _, location := range []string{"", "/a", "example.com/Upper", "example.com/a:v1", "example.com/a?b", "example.com/a/../b", "http://example.com/a", "me:s3cret@example.com/a"} {
		if _, err := bundle.OpenRepository(bundle.Registry{Location: location}); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gave the error %v", location, err)
		}
	}
}
