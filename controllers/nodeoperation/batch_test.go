package nodeoperation

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

func TestClaimsThatArriveDuringADecisionShareTheNext(t *testing.T) {
	const late = 20
	var (
		a     admissions
		all   sync.WaitGroup
		sizes []int
		claim func(name string)
	)
	errConflict := errors.New("conflict")
	gathered := func() bool {
		a.gathering.Lock()
		defer a.gathering.Unlock()
		return a.open != nil && len(a.open.claims) == late
	}
	decide := func(claims []budget.Claim) (waits []budget.Wait, _ error) {
		if sizes = append(sizes, len(claims)); len(sizes) == 1 {
			for i := range late {
				all.Go(func() { claim(fmt.Sprint(i)) })
			}
			for !gathered() {
				runtime.Gosched()
			}
			return nil, errConflict
		}
		for _, c := range claims {
			waits = append(waits, budget.Wait{Why: c.Excused[0]})
		}
		return waits, nil
	}
	claim = func(name string) {
		if wait, err := a.join(budget.Claim{Excused: []string{name}}, decide); err != nil || wait.Why != name {
			t.Errorf("claim %s is answered with %+v, %v", name, wait, err)
		}
	}
	if _, err := a.join(budget.Claim{}, decide); !errors.Is(err, errConflict) {
		t.Errorf("the first claim is answered with %v", err)
	}
	all.Wait()
	if !slices.Equal(sizes, []int{1, late}) {
		t.Errorf("the decisions have %v claims", sizes)
	}
}
