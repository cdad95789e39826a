package registry

import (
	"context"
	"net/http"
	"strings"

	"github.com/shturval-updater/shturval-updater/internal/oci"
)

// Authorization returns the header with which the registry has just served a manifest, for a program that
// takes no password in secret. It is empty if the registry asked for none. A token in it soon expires.
func (c *Client) Authorization(ctx context.Context, repository, name string) (value string, err error) {
	err = c.retry(ctx, func() error {
		header := http.Header{"Accept": {strings.Join(oci.ManifestTypes(), ", ")}}
		resp, err := c.send(ctx, request{method: http.MethodGet, repository: repository, endpoint: "manifests", name: name, header: header})
		if err != nil {
			return err
		}
		first := resp.Request
		for first.Response != nil { // A redirect to the registry's storage drops the header.
			first = first.Response.Request
		}
		value = first.Header.Get("Authorization")
		return resp.Body.Close()
	})
	return value, err
}
