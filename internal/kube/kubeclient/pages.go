package kubeclient

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const size = 500

// EachPage holds one page of a list at a time.
func EachPage[T any, List interface {
	*T
	client.ObjectList
}](ctx context.Context, c client.Reader, visit func(List), options ...client.ListOption) error {
	_, err := walk(ctx, c, List(new(T)), options, func(page client.ObjectList) error {
		visit(page.(List))
		return nil
	})
	return err
}

// EachItem visits the objects of a list like empty, up to visit's first error. It returns the revision from which a watch can go on.
func EachItem[O runtime.Object](ctx context.Context, c client.Reader, empty client.ObjectList, visit func(O) error, options ...client.ListOption) (revision string, err error) {
	return walk(ctx, c, empty, options, func(page client.ObjectList) error {
		// An item that is kept must not hold on to its page.
		return meta.EachListItemWithAlloc(page, func(item runtime.Object) error { return visit(item.(O)) })
	})
}

func walk(ctx context.Context, c client.Reader, empty client.ObjectList, options []client.ListOption, visit func(client.ObjectList) error) (revision string, err error) {
	for token, more := "", true; more; more = token != "" {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, page, append(options, client.Limit(size), client.Continue(token))...); err != nil {
			return "", err
		}
		if err := visit(page); err != nil {
			return "", err
		}
		token, revision = page.GetContinue(), page.GetResourceVersion()
	}
	return revision, nil
}
