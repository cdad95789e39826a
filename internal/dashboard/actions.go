package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/admin"
)

// action is the work of a button. Its error is shown beside that.
type action func(context.Context, admin.Cluster, url.Values) error

var actions = map[string]action{
	"start": start, "pause": control(admin.Cluster.Pause), "resume": control(admin.Cluster.Resume), "cancel": control(admin.Cluster.Cancel),
	"refresh": func(ctx context.Context, c admin.Cluster, _ url.Values) error {
		_, err := c.Refresh(ctx)
		return err
	},
	"save-schedule": saveSchedule,
	"delete-schedule": func(ctx context.Context, c admin.Cluster, form url.Values) error {
		return c.DeleteSchedule(ctx, form.Get("name"))
	},
	"start-cycle": startCycle, "cancel-cycle": cancelCycle,
}

func act(do action) siteHandler {
	return func(w http.ResponseWriter, r *http.Request, at *site) {
		err := r.ParseForm()
		if err == nil {
			// Some actions take two steps, and closing the page must not part them.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 2*admin.AnswerTimeout)
			defer cancel()
			err = do(ctx, at.Cluster, r.Form)
		}
		if err != nil {
			http.Error(w, explain(err), http.StatusUnprocessableEntity)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func control(do func(admin.Cluster, context.Context) (*v1.ShturvalUpdate, error)) action {
	return func(ctx context.Context, c admin.Cluster, _ url.Values) error {
		_, err := do(c, ctx)
		return err
	}
}

// start goes by the version whose plan was on the screen.
func start(ctx context.Context, c admin.Cluster, form url.Values) error {
	request, err := readStart(form, "planned")
	if err == nil {
		_, err = c.Vet(ctx, request)
	}
	if err != nil {
		return err
	}
	u, err := c.Start(ctx, request)
	if err != nil {
		return err
	} else if err := admin.UpdateProblem(u); err != nil {
		return fmt.Errorf("%s stays requested, and the update starts once nothing blocks it. %w", request.Version, err)
	}
	return nil
}
