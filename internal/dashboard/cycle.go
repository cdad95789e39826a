package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/admin"
)

func showCycleForm(w http.ResponseWriter, r *http.Request, at *site) {
	pool, err := at.Pool(r.Context(), r.FormValue("pool"))
	if err != nil {
		http.Error(w, explain(err), http.StatusBadGateway)
		return
	}
	write(w, "cycle-form", struct {
		Context string
		Pool    *v1.ShturvalNodePool
	}{at.name, pool})
}

// prepareCycle leaves an empty field to its default.
func prepareCycle(ctx context.Context, c admin.Cluster, form url.Values) (*v1.ShturvalNodePool, admin.CyclePreview, error) {
	ask := v1.CycleRequest{Template: strings.TrimSpace(form.Get("template"))}
	for field, limit := range map[string]**intstr.IntOrString{"maxSurge": &ask.MaxSurge, "maxUnavailable": &ask.MaxUnavailable} {
		if text := strings.Join(strings.Fields(form.Get(field)), ""); text != "" {
			var err error
			if *limit, err = admin.ParseLimit(text); err != nil {
				return nil, admin.CyclePreview{}, fmt.Errorf("for %s, %w", field, err)
			}
		}
	}
	pool, err := c.Pool(ctx, form.Get("pool"))
	if err != nil {
		return nil, admin.CyclePreview{}, err
	}
	preview, err := c.PrepareCycle(ctx, pool, ask)
	return pool, preview, err
}

func showCyclePreview(w http.ResponseWriter, r *http.Request, at *site) {
	_, p, err := prepareCycle(r.Context(), at.Cluster, r.URL.Query())
	if err != nil {
		write(w, "error", explain(err))
		return
	}
	write(w, "cycle-preview", struct {
		admin.CyclePreview
		Most, Fewest int
	}{p, p.Size + p.MaxSurge, p.Size - p.MaxUnavailable})
}

func startCycle(ctx context.Context, c admin.Cluster, form url.Values) error {
	pool, preview, err := prepareCycle(ctx, c, form)
	if err != nil {
		return err
	}
	return c.SetCycle(ctx, pool, &preview.Request)
}

func cancelCycle(ctx context.Context, c admin.Cluster, form url.Values) error {
	pool, err := c.Pool(ctx, form.Get("pool"))
	if err != nil {
		return err
	}
	return c.CancelCycle(ctx, pool)
}
