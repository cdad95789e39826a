package dashboard

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// mirror keeps what a page needs of each object of one kind. While the cluster is away, it keeps what it last saw.
type mirror[V any] struct {
	mu    sync.Mutex
	items map[string]V
	err   error
	// failing is when the errors began.
	failing time.Time
	sorted  []V
}

// snapshot is a mirror at one moment. Its items are sorted by name, and must not be changed.
type snapshot[V any] struct {
	items  []V
	loaded bool
	err    error
	// failingFor is how long the errors have lasted.
	failingFor time.Duration
}

func (m *mirror[V]) snapshot() snapshot[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sorted == nil {
		for _, name := range slices.Sorted(maps.Keys(m.items)) {
			m.sorted = append(m.sorted, m.items[name])
		}
	}
	s := snapshot[V]{items: m.sorted, loaded: m.items != nil, err: m.err}
	if m.err != nil {
		s.failingFor = time.Since(m.failing)
	}
	return s
}

// one is for a mirror of a single object. It returns the zero value if there is none.
func (s snapshot[V]) one() (item V) {
	if len(s.items) > 0 {
		return s.items[0]
	}
	return item
}

func (m *mirror[V]) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
	m.sorted = nil
}

// fail notes an error, and returns how long the errors have lasted.
func (m *mirror[V]) fail(err error) (lasted time.Duration) {
	m.change(func() {
		if m.err == nil {
			m.failing = time.Now()
		}
		m.err, lasted = err, time.Since(m.failing)
	})
	return lasted
}
