//go:build e2e && linux

package e2e

import (
	"testing"
	"time"
)

func TestAdopt(t *testing.T) {
	ctx := interruptible(t)
	c := startOrdinaryCluster(ctx, t)
	t.Run("before", func(t *testing.T) { must(t, eventually(ctx, time.Minute, c.releasesAnswer)) })
}
