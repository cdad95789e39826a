package v1_test

import (
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
)

func (s server) testPool(t *testing.T) {
	pool := &v1.ShturvalNodePool{ObjectMeta: named("workers")}
	s.create(t, pool)
	if pool.Spec.Strategy != v1.StrategyInPlace || pool.Spec.Drain.Timeout != nil {
		t.Errorf("the defaults are %+v, and a drain's must be the cluster's", pool.Spec)
	}
	for spec, refusal := range map[string]string{
		`"maxUnavailable":3`:      "",
		`"maxUnavailable":"1%"`:   "",
		`"maxUnavailable":"100%"`: "",
		`"maxUnavailable":0`:      "from 1",
		`"maxUnavailable":"0%"`:   "from 1%",
		`"maxUnavailable":"101%"`: "to 100%",
		`"maxUnavailable":"3"`:    "without quotes",
		`"drain":{"timeout":"5m","isolation":false,"isolationTimeout":"1m","gracePeriod":"30s","localData":"Block","unmanagedPods":"Evict","onTimeout":"Force"}`: "",
		`"drain":{"gracePeriod":"0s"}`:  "1s or more",
		`"drain":{"timeout":"1d"}`:      "1s or more",
		`"drain":{"onTimeout":"force"}`: `"Stop", "Force"`,
	} {
		wantRefusal(t, spec, s.try(t, pool, spec), refusal)
	}
}
