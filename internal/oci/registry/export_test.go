package registry

import "time"

const MaxTags, MaxReferrers = maxTags, maxReferrers

// StallAfter spares a test the minute that a silent connection is given.
func StallAfter(d time.Duration) Trait { return func(c *Client) { c.stall = d } }

var TakesOnlyWhole = takesOnlyWhole
