package kubeclient

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Pages returns a function that reads one page of a list like empty.
func Pages(c client.Reader, empty client.ObjectList, options ...client.ListOption) func(context.Context, metav1.ListOptions) (runtime.Object, error) {
	return func(ctx context.Context, at metav1.ListOptions) (runtime.Object, error) {
		page := empty.DeepCopyObject().(client.ObjectList)
		return page, c.List(ctx, page, append(slices.Clip(options), client.Limit(at.Limit), client.Continue(at.Continue))...)
	}
}

// Each visits the objects of a list like empty, up to visit's first error. It holds two pages at most, and an object that is kept holds none.
func Each[O runtime.Object](ctx context.Context, c client.Reader, empty client.ObjectList, visit func(O) error, options ...client.ListOption) error {
	pages := pager.New(Pages(c, empty, options...))
	pages.PageBufferSize = 0
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error { return visit(item.(O)) })
}
