package report

import "strings"

// LacksPermission tells RBAC's refusal from an admission policy's, which has the same code. The updater has every permission,
// so it hears this only from an API server that has just started and has yet to read the roles.
func LacksPermission(err error) bool {
	return err != nil && strings.Contains(err.Error(), `is forbidden: User "`)
}
