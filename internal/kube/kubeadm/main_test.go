package kubeadm

import (
	"testing"

	"github.com/shturval-updater/shturval-updater/test/fuzzing"
)

func TestMain(m *testing.M) { fuzzing.Run(m, 2000) }
