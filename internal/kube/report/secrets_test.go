package report_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shturval-updater/shturval-updater/internal/kube/report"
)

func TestAStatusHoldsNoPasswordOfAURL(t *testing.T) {
	var conditions []metav1.Condition
	report.Stalled("Failed", `the hook cannot reach "postgres://ann:hunter2@db/shop"`).Set(&conditions, 1, metav1.Now())
	if got, want := report.Of(conditions).Message, `the hook cannot reach "postgres://LOGIN@db/shop"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
