package journal

import (
	"io"
	"log"
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

// WriteTo has every logger of the process write JSON lines to w. The level stays at Info, as
// Helm and client-go log whole objects below that, Secrets too.
func WriteTo(w io.Writer) {
	slog.SetDefault(slog.New(slog.NewJSONHandler(w, nil)))
	log.SetOutput(standardLog{})
	logger := logr.FromSlogHandler(slog.Default().Handler())
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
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
