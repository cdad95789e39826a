package nodeoperation

import (
	"sync"

	"github.com/shturval-updater/shturval-updater/internal/nodes/budget"
)

// admissions gathers the claims that arrive while a decision is made, so that the next one serves them all.
// Taking turns only spares conflicts. What makes admission safe is the budget's ledger.
type admissions struct {
	deciding, gathering sync.Mutex
	open                *batch
}

type batch struct {
	claims  []budget.Claim
	decided func() ([]budget.Wait, error)
}

// join answers from a call of decide that has begun after it. The first claim of a batch brings the decide that is used.
func (a *admissions) join(claim budget.Claim, decide func([]budget.Claim) ([]budget.Wait, error)) (budget.Wait, error) {
	a.gathering.Lock()
	if a.open == nil {
		a.open = &batch{decided: sync.OnceValues(func() ([]budget.Wait, error) {
			a.deciding.Lock()
			defer a.deciding.Unlock()
			return decide(a.close())
		})}
	}
	b, place := a.open, len(a.open.claims)
	b.claims = append(b.claims, claim)
	a.gathering.Unlock()
	waits, err := b.decided()
	if err != nil {
		return budget.Wait{}, err
	}
	return waits[place], nil
}

func (a *admissions) close() []budget.Claim {
	a.gathering.Lock()
	defer a.gathering.Unlock()
	claims := a.open.claims
	a.open = nil
	return claims
}
