package server

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// checkHtpasswd refuses a file that would lock users out. distribution reads it only at the first
// login, and makes one up if it is missing. No message quotes a line, as it may be a plain password.
func checkHtpasswd(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read the users: %w; make the file with htpasswd -cB FILE USER", err)
	}
	users := 0
	for i, line := range strings.Split(string(data), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if strings.HasPrefix(line, "\uFEFF") {
			return fmt.Errorf("%s starts with a byte order mark; save it without one", path)
		}
		user, hash, _ := strings.Cut(line, ":")
		if _, err := bcrypt.Cost([]byte(hash)); err != nil || user == "" {
			return fmt.Errorf("%s, line %d: not a user with a bcrypt hash; write it with htpasswd -B", path, i+1)
		}
		users++
	}
	if users == 0 {
		return fmt.Errorf("%s names no user; add one with htpasswd -B", path)
	}
	return nil
}
