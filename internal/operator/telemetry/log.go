package telemetry

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
)

// LogTo has every logger of the process write JSON lines to w. The level stays at Info, as
// Helm and client-go log whole objects below that, Secrets too.
func LogTo(w io.Writer) {
	slog.SetDefault(slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: withoutLogins})))
	log.SetOutput(standardLog{})
	logger := logr.FromSlogHandler(slog.Default().Handler())
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
}

func withoutLogins(_ []string, a slog.Attr) slog.Attr {
	switch value := a.Value.Any().(type) {
	case string:
		return slog.String(a.Key, redact.Text(value))
	case error:
		return slog.String(a.Key, redact.Text(fmt.Sprint(value)))
	}
	return a
}

// standardLog takes what libraries give to the log package.
type standardLog struct{}

// Write cuts off the value that Helm quotes where it cannot merge a table with something else. It may be a password.
func (standardLog) Write(line []byte) (int, error) {
	message := strings.TrimSpace(string(line))
	if strings.HasPrefix(message, "warning: ") {
		message, _, _ = strings.Cut(message, " (")
	}
	slog.Info(message)
	return len(line), nil
}
