package helm

import (
	"context"
	"log/slog"
)

// concealedError reads without the administrator's values, and is still of its kind.
type concealedError struct {
	error
	text string
}

func (e concealedError) Error() string { return e.text }
func (e concealedError) Unwrap() error { return e.error }

// conceal hides the release's values in an error of Helm's, as the API server quotes what it refuses.
func (s *session) conceal(err error) error {
	live := s.live()
	if err == nil || live == nil {
		return err
	}
	return concealedError{err, hideValues(err, live.Config)}
}

// concealingLog is for Helm, which logs the errors that it returns.
type concealingLog struct {
	slog.Handler
	session *session
}

func (l concealingLog) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	for attr := range r.Attrs {
		if err, ok := attr.Value.Any().(error); ok {
			attr = slog.String(attr.Key, l.session.conceal(err).Error())
		}
		clean.AddAttrs(attr)
	}
	return l.Handler.Handle(ctx, clean)
}

func (l concealingLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return concealingLog{l.Handler.WithAttrs(attrs), l.session}
}
