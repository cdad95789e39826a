package server

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// readHtpasswd returns the users' names, and refuses a file that would lock them out. distribution reads it only at the first
// login, and makes one up if it is missing. No message quotes a line, as it may be a plain password.
func readHtpasswd(path string) (names []string, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the users: %w; make the file with htpasswd -cB FILE USER", err)
	}
	for i, line := range strings.Split(string(data), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if strings.HasPrefix(line, "\uFEFF") {
			return nil, fmt.Errorf("%s starts with a byte order mark; save it without one", path)
		}
		user, hash, _ := strings.Cut(line, ":")
		if _, err := bcrypt.Cost([]byte(hash)); err != nil || user == "" {
			return nil, fmt.Errorf("%s, line %d: not a user with a bcrypt hash; write it with htpasswd -B", path, i+1)
		}
		names = append(names, user)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s names no user; add one with htpasswd -B", path)
	}
	return names, nil
}
