package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

var completionExamples = map[string]string{
	"bash":       "  stm completion bash > ~/.local/share/bash-completion/completions/stm",
	"zsh":        `  stm completion zsh > "${fpath[1]}/_stm"`,
	"fish":       "  stm completion fish > ~/.config/fish/completions/stm.fish",
	"powershell": "  stm completion powershell | Out-String | Invoke-Expression",
}

// flagValues completes flags by their name. None asks a cluster, which might not answer.
var flagValues = map[string]cobra.CompletionFunc{
	"output":  cobra.FixedCompletions([]string{string(outputText), string(outputJSON)}, cobra.ShellCompDirectiveNoFileComp),
	"context": completeContexts, "contexts": completeContexts, "except": completeContexts, "canary": completeContexts, "management": completeContexts,
}

func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.HasParent() && cmd.Parent().Name() == "completion" {
			cmd.Example = completionExamples[cmd.Name()]
		}
		for name, complete := range flagValues {
			// It fails where the command lacks the flag, or has inherited it.
			_ = cmd.RegisterFlagCompletionFunc(name, complete)
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(root)
}

// completeContexts completes the last name of a list that commas separate.
func completeContexts(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	if k, err := loadContextFile(cmd); err == nil {
		for _, name := range slices.Sorted(maps.Keys(k.file.Contexts)) {
			if name = typed[:strings.LastIndex(typed, ",")+1] + name; strings.HasPrefix(name, typed) {
				names = append(names, name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
