package v1

// HealthChecks holds the settings of the periodic health checks.
type HealthChecks struct {
	// enabled runs the checks. Without it, they follow autoRepair.enabled, which defaults to true.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`
}

// HealthChecksOn is true if the periodic health checks run.
func (s ShturvalUpdateSpec) HealthChecksOn() bool {
	if s.HealthChecks.Enabled != nil {
		return *s.HealthChecks.Enabled
	}
	return s.AutoRepair.On()
}
