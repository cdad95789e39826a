package fleet

import "testing"

func TestACopyOfAClusterIsAnotherCluster(t *testing.T) {
	for _, tt := range []struct {
		leader string
		same   bool
	}{{"updater-1", true}, {"", true}, {"updater-2", false}} {
		a, b := on("a", "2.14.0"), on("b", "2.14.0")
		b.Update, a.leader, b.leader = a.Update, "updater-1", tt.leader
		if a.Is(b) != tt.same {
			t.Errorf("with the same ShturvalUpdate and the leader %q: the same cluster is %t", tt.leader, !tt.same)
		}
	}
}
