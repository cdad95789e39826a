package registry

import (
	"errors"
	"io"
	"sync"
)

// sourceReader remembers how reading an upload's content ended, as the HTTP client reports a bad
// disk and a bad network alike. The client reads on a goroutine of its own, which can outlive the request.
type sourceReader struct {
	reader io.Reader
	mu     sync.Mutex
	end    error
}

func (s *sourceReader) Read(p []byte) (int, error) {
	n, err := s.reader.Read(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end = err
	return n, err
}

func (s *sourceReader) drained() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Is(s.end, io.EOF)
}

func (s *sourceReader) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(s.end, io.EOF) {
		return nil
	}
	return s.end
}
