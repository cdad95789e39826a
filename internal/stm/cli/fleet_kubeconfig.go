package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
	"github.com/shturval-updater/shturval-updater/internal/stm/fleet"
)

// contextFile is the kubeconfig, with those of kubectl's flags that suit every context.
type contextFile struct {
	file      *clientcmdapi.Config
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

func loadContextFile(cmd *cobra.Command) (k contextFile, err error) {
	flags := cmd.Flags()
	k.rules = clientcmd.NewDefaultClientConfigLoadingRules()
	k.rules.ExplicitPath, _ = flags.GetString("kubeconfig")
	k.overrides.Timeout, _ = flags.GetString("request-timeout")
	k.overrides.AuthInfo.Impersonate, _ = flags.GetString("as")
	k.overrides.AuthInfo.ImpersonateUID, _ = flags.GetString("as-uid")
	k.overrides.AuthInfo.ImpersonateGroups, _ = flags.GetStringArray("as-group")
	if k.file, err = k.rules.Load(); err != nil {
		return k, fmt.Errorf("read the kubeconfig: %w", err)
	} else if len(k.file.Contexts) == 0 {
		return k, errors.New("the kubeconfig has no context; set KUBECONFIG, or pass --kubeconfig")
	}
	return k, nil
}

func (k contextFile) match(flag string, patterns []string) ([]string, error) {
	names, err := fleet.Select(slices.Collect(maps.Keys(k.file.Contexts)), patterns)
	if err != nil {
		return nil, usageErrorf("%s: %w; see: kubectl config get-contexts", flag, err)
	}
	return names, nil
}

func (k contextFile) gather(cmd *cobra.Command, names []string) []fleet.Member {
	members := make([]fleet.Member, len(names))
	for i, name := range names {
		m := &members[i]
		config, err := clientcmd.NewNonInteractiveClientConfig(*k.file, name, &k.overrides, k.rules).ClientConfig()
		if m.Context = name; clientcmd.IsEmptyConfig(err) {
			m.Err = fmt.Errorf("the kubeconfig has no server for this context's cluster %q", k.file.Contexts[name].Cluster)
		} else if err != nil {
			m.Err = fmt.Errorf("read the kubeconfig: %w", err)
		} else {
			m.Cluster, m.Err = admin.Connect(config)
		}
		m.Err = redact.Error(m.Err)
	}
	return fleet.Gather(cmd.Context(), members)
}
