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
		`"maxUnavailable":3`:                            "",
		`"maxUnavailable":"1%"`:                         "",
		`"maxUnavailable":"100%"`:                       "",
		`"maxUnavailable":0`:                            "from 1",
		`"maxUnavailable":"0%"`:                         "from 1%",
		`"strategy":"RollingUpdate","maxUnavailable":0`: "",
		`"strategy":"RollingUpdate","maxUnavailable":"0%","maxSurge":"0%"`: "cannot both be 0",
		`"maxSurge":0`:                        "cannot both be 0",
		`"maxSurge":0,"maxUnavailable":"25%"`: "",
		`"maxSurge":-1`:                       "from 0",
		`"maxSurge":"025%"`:                   "to 100%",
		`"cycle":{"id":"1","template":"large","kubernetes":"v1.34.3","maxSurge":"25%","maxUnavailable":0}`: "",
		`"cycle":{}`:                               "spec.cycle.id",
		`"cycle":{"id":"1","kubernetes":"1.34"}`:   "three numbers",
		`"cycle":{"id":"1","template":"../large"}`: "spec.cycle.template",
		`"clusterAPI":{"templates":[{"kubernetes":"1.34.3","name":"a"},{"kubernetes":"1.34.3","name":"b"}]}`: "Duplicate",
		`"autoRepair":{"enabled":false,"notReady":"5m","forceDrainAfter":"2h"}`:                              "",
		`"autoRepair":{"nodeMissing":"0s"}`:                                                                  "1s or more",
		`"maxUnavailable":"101%"`:                                                                            "to 100%",
		`"maxUnavailable":"3"`:                                                                               "without quotes",
		`"drain":{"timeout":"5m","isolation":false,"isolationTimeout":"1m","gracePeriod":"30s","localData":"Block","unmanagedPods":"Evict","onTimeout":"Force"}`: "",
		`"drain":{"gracePeriod":"0s"}`:  "1s or more",
		`"drain":{"timeout":"1d"}`:      "1s or more",
		`"drain":{"onTimeout":"force"}`: `"Stop", "Force"`,
	} {
		wantRefusal(t, spec, s.try(t, pool, spec), refusal)
	}
}
