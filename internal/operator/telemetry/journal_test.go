package telemetry

import (
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common/util"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

func TestEveryLoggerWritesJSONAndNoValueOfAChart(t *testing.T) {
	var out strings.Builder
	LogTo(&out)
	util.CoalesceTables(map[string]any{"login": "none"}, map[string]any{"login": map[string]any{"password": "hunter2"}})
	util.CoalesceTables(map[string]any{"login": map[string]any{}}, map[string]any{"login": "ops (hunter2)\nhunter2"})
	slog.Debug("patch", "secret", "hunter2")
	klog.V(8).Info("body hunter2")
	klog.Warning("two\nlines")
	ctrl.Log.Error(errors.New("https://ann:hunter2@m.example refused"), "ours", "url", "https://m.example/a?sig=hunter2")

	var messages []string
	for line := range strings.Lines(out.String()) {
		var entry struct{ Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Errorf("%q: %v", line, err)
		}
		messages = append(messages, entry.Msg)
	}
	want := []string{
		"warning: cannot overwrite table with non table for login",
		"warning: destination for login is a table. Ignoring non-table value", "two\nlines", "ours",
	}
	if !slices.Equal(messages, want) || strings.Contains(out.String(), "hunter2") {
		t.Errorf("got the log\n%swant only %q", &out, want)
	}
}
