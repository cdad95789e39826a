package redact_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

var sum = "@sha256:" + strings.Repeat("ab", 32)

func TestAnAddressKeepsAllButItsSecrets(t *testing.T) {
	for address, want := range map[string]string{
		"https://ann:pw@m.example/a.tgz":       "https://LOGIN@m.example/a.tgz",
		"https://token@m.example":              "https://LOGIN@m.example",
		"oci://ann:p/w%zz@m:5000/web:1":        "oci://LOGIN@m:5000/web:1",
		"https://ann:123/w@m.example/a":        "https://LOGIN@m.example/a",
		"https://ann@corp.example:pw@m/a":      "https://LOGIN@m/a",
		"ann:pw@m.example/web:1" + sum:         "LOGIN@m.example/web:1" + sum,
		"token@m.example/web":                  "LOGIN@m.example/web",
		"ann:pw@proxy:3128":                    "LOGIN@proxy:3128",
		"https:/ann:pw@m.example/b.tar":        "LOGIN@m.example/b.tar",
		"web=https://ann:pw@m.example/web":     "web=https://LOGIN@m.example/web",
		"https://m.example/a?sig=x&by=ann@b.c": "https://m.example/a?QUERY",
		"https://ann:pw@m.example/a?sig=x":     "https://LOGIN@m.example/a?QUERY",
		"https://ann:pw@m.example/a?sig=x@y":   "https://LOGIN@?QUERY",
		"m.example/p?token=x":                  "m.example/p?QUERY",
	} {
		if got := redact.Address(address); got != want || redact.Address(got) != got {
			t.Errorf("%s is shown as %s, want %s", address, got, want)
		}
		for _, format := range []string{"get %s: refused", "get %q: refused", "(see %s).", "'%s'"} {
			if got := redact.Text(fmt.Sprintf(format, address)); got != fmt.Sprintf(format, want) {
				t.Errorf("%s in a message gives %s", address, got)
			}
		}
	}
}

func TestOtherTextStays(t *testing.T) {
	for _, text := range []string{
		"pull m.example:5000/web:1" + sum + ": not found", "web:1" + sum, "mirror:5000/web" + sum, "https://mirror:5000/v2/web" + sum,
		"https://cdn.example/gh/web@v1/images.txt", "open /home/ann@corp.example/release.yaml", "oci:./images/web@2/x",
		`User "oidc:ann@corp.example" cannot list pods`, "git@git.example:team/web.git", "getty@tty1.service", "Go ahead? [y/N]", "--image 'web:1.?=keep'",
	} {
		if got := redact.Text(text); got != text {
			t.Errorf("%s becomes %s", text, got)
		}
	}
}

func TestNoPasswordGetsThrough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		odd := rapid.StringOfN(rapid.RuneFrom([]rune(`:/?#@%&= "'\.1é`)), 0, 4, -1)
		password := odd.Draw(t, "start") + "X" + odd.Draw(t, "middle") + "X" + odd.Draw(t, "end")
		address := rapid.SampledFrom([]string{"", "https://", "oci://"}).Draw(t, "scheme") + "ann:" + password + "@m.example/web:1" +
			rapid.SampledFrom([]string{"", sum, "?sig=X"}).Draw(t, "tail")
		for _, shown := range []string{
			redact.Address(address), redact.Bare(address), redact.Text(fmt.Sprintf("open %s: and %[1]q is wrong", address), address),
		} {
			if strings.Contains(shown, "X") {
				t.Fatalf("%s is shown as %s", address, shown)
			}
		}
	})
}

func TestAnErrorKeepsItsKind(t *testing.T) {
	err := redact.Error(fmt.Errorf("open https://ann:pw@m.example/b.tar: %w", fs.ErrNotExist))
	if !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "pw") || redact.Error(nil) != nil {
		t.Errorf("got %v", err)
	}
}
