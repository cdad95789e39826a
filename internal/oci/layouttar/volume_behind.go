package layouttar

import (
	"cmp"
	"sync"
	"sync/atomic"
)

const syncEvery = 32 << 20

// writeBehind syncs while the writing goes on, so that the disk works beside the network and the last sync is short.
type writeBehind struct {
	unsynced atomic.Int64
	// syncing is held by the sync in the background. The kernel reports a failure only once, so err keeps it.
	syncing sync.Mutex
	err     error
}

func (b *writeBehind) wrote(n int, sync func() error) {
	if b.unsynced.Add(int64(n)) < syncEvery || !b.syncing.TryLock() {
		return
	}
	b.unsynced.Store(0)
	go func() {
		defer b.syncing.Unlock()
		b.err = cmp.Or(b.err, sync())
	}()
}

func (b *writeBehind) wait() error {
	b.syncing.Lock()
	defer b.syncing.Unlock()
	return b.err
}
