package health

import (
	"context"

	"github.com/shturval-updater/shturval-updater/internal/finding"
)

func (s *survey) checkMachines(context.Context) finding.List {
	return nil
}
