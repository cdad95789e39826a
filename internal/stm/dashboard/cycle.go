package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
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

// readCycle leaves an empty field to its default.
func readCycle(form url.Values) (ask v1.CycleRequest, err error) {
	ask.Template = strings.TrimSpace(form.Get("template"))
	for field, limit := range map[string]**intstr.IntOrString{"maxSurge": &ask.MaxSurge, "maxUnavailable": &ask.MaxUnavailable} {
		if text := strings.Join(strings.Fields(form.Get(field)), ""); text != "" {
			if *limit, err = admin.ParseLimit(text); err != nil {
				return ask, fmt.Errorf("for %s, %w", field, err)
			}
		}
	}
	return ask, nil
}

func prepareCycle(ctx context.Context, at *site, form url.Values, agreed admin.Agreement) (*v1.ShturvalNodePool, admin.CyclePreview, error) {
	ask, err := readCycle(form)
	if err != nil {
		return nil, admin.CyclePreview{}, err
	}
	return at.RecheckCycle(ctx, form.Get("pool"), ask, agreed)
}

func showCyclePreview(w http.ResponseWriter, r *http.Request, at *site) {
	pool, p, err := prepareCycle(r.Context(), at, r.URL.Query(), nil)
	writeResult(w, "cycle-preview", struct {
		admin.CyclePreview
		Pool         *v1.ShturvalNodePool
		Most, Fewest int
	}{p, pool, p.Size + p.MaxSurge, p.Size - p.MaxUnavailable}, err)
}

func startCycle(ctx context.Context, at *site, form url.Values, agreed admin.Agreement) error {
	pool, preview, err := prepareCycle(ctx, at, form, agreed)
	if err != nil {
		return err
	}
	return at.SetCycle(ctx, pool, &preview.Request)
}

func cancelCycle(ctx context.Context, at *site, form url.Values, agreed admin.Agreement) error {
	pool, err := at.Pool(ctx, form.Get("pool"))
	if err != nil {
		return err
	}
	return at.CancelCycle(ctx, pool, agreed)
}
