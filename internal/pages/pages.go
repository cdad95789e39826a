// Package pages reads long lists from the API server without holding them whole.
package pages

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const size = 500

// Each holds one page of a list at a time. The reader must not be a cache, which has no pages.
func Each[T any, List interface {
	*T
	client.ObjectList
}](ctx context.Context, c client.Reader, visit func(List), options ...client.ListOption) error {
	for token, more := "", true; more; more = token != "" {
		page := List(new(T))
		if err := c.List(ctx, page, append(options, client.Limit(size), client.Continue(token))...); err != nil {
			return err
		}
		visit(page)
		token = page.GetContinue()
	}
	return nil
}
