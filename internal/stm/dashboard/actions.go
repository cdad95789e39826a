package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

// action is the work of a button. Its error is shown beside that.
// agreed holds the terms that the form and its preview were rendered with, in the fields named "terms".
type action func(ctx context.Context, at *site, form url.Values, agreed admin.Agreement) error

func (s *Server) actions() map[string]action {
	return map[string]action{
		"start": s.start, "resume": control(admin.Cluster.ResumeIf), "cancel": control(admin.Cluster.CancelIf),
		// These two have no terms: they do what their buttons say, whatever has changed.
		"pause": func(ctx context.Context, at *site, _ url.Values, _ admin.Agreement) error {
			_, err := at.Pause(ctx)
			return err
		},
		"refresh": func(ctx context.Context, at *site, _ url.Values, _ admin.Agreement) error {
			_, err := at.Refresh(ctx)
			return err
		},
		"save-schedule": saveSchedule, "delete-schedule": deleteSchedule,
		"start-cycle": startCycle, "cancel-cycle": cancelCycle,
	}
}

// act answers with a conflict where the preview no longer holds, and the script then fetches the new one.
func act(do action) siteHandler {
	return func(w http.ResponseWriter, r *http.Request, at *site) {
		err := r.ParseForm()
		if err == nil {
			// Some actions take two steps, and closing the page must not part them.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 2*admin.AnswerTimeout)
			defer cancel()
			err = do(ctx, at, r.Form, admin.Unseal(r.PostForm["terms"]...))
		}
		switch {
		case errors.As(err, new(*admin.ChangedError)):
			http.Error(w, explain(err), http.StatusConflict)
		case err != nil:
			http.Error(w, explain(err), http.StatusUnprocessableEntity)
		default:
			w.WriteHeader(http.StatusNoContent)
		}
	}
}

func control(do func(admin.Cluster, context.Context, admin.Agreement) (*v1.ShturvalUpdate, error)) action {
	return func(ctx context.Context, at *site, _ url.Values, agreed admin.Agreement) error {
		_, err := do(at.Cluster, ctx, agreed)
		return err
	}
}

// start goes by the version whose plan was on the screen.
func (s *Server) start(ctx context.Context, at *site, form url.Values, agreed admin.Agreement) error {
	request, err := readStart(form, "planned")
	if err != nil {
		return err
	} else if _, err := at.Vet(ctx, request); err != nil {
		return err
	}
	page, err := s.plan(ctx, at, request)
	if err != nil {
		return err
	} else if err := agreed.Covers(page.Terms); err != nil {
		return err
	}
	request.Agreed = agreed
	u, err := at.Start(ctx, request)
	if err != nil {
		return err
	}
	return admin.UpdateProblem(u)
}
