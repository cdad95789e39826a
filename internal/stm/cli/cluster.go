package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/stm/admin"
)

var errNamespace = usageErrorf("the updater's objects are always in namespace %s; leave out --namespace", v1.Namespace)

// cluster adds what only commands do.
type cluster struct{ admin.Cluster }

// clusterCommand is the work of a command that needs a cluster.
type clusterCommand func(cmd *cobra.Command, args []string, c cluster) error

// connector turns such work into a cobra RunE.
type connector func(clusterCommand) func(*cobra.Command, []string) error

// addClusterFlags gives a group of commands kubectl's flags, less those that mean nothing here.
func addClusterFlags(group *cobra.Command) connector {
	flags := genericclioptions.NewConfigFlags(false)
	flags.CacheDir, flags.DisableCompression = nil, nil
	flags.AddFlags(group.PersistentFlags())
	return func(run clusterCommand) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			c, err := connect(flags)
			if err != nil {
				return err
			}
			return run(cmd, args, c)
		}
	}
}

func connect(flags *genericclioptions.ConfigFlags) (cluster, error) {
	if ns := *flags.Namespace; ns != "" && ns != v1.Namespace {
		return cluster{}, errNamespace
	}
	config, err := flags.ToRESTConfig()
	if err != nil {
		return cluster{}, fmt.Errorf("read the kubeconfig: %w", err)
	}
	c, err := admin.Connect(config)
	return cluster{c}, err
}

// newListCommand makes a command that reads a list from the cluster, and prints it.
func newListCommand[T any](connected connector, name, short, example string, read func(cluster, context.Context) ([]T, error), write func(io.Writer, []T)) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example, Args: cobra.NoArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = connected(func(cmd *cobra.Command, _ []string, c cluster) error {
		items, err := read(c, cmd.Context())
		if err != nil {
			return err
		}
		// In JSON, an empty list is [] and not null.
		return format.print(cmd, append([]T{}, items...), func(w io.Writer) { write(w, items) })
	})
	return cmd
}

// reread brings an object up to date, and is true once it is deleted or another has its name.
// A failed read leaves it as it was, as the API server may be restarting.
func reread[T any, O interface {
	*T
	client.Object
}](ctx context.Context, c cluster, object O) (gone bool) {
	latest := O(new(T))
	if err := c.Get(ctx, client.ObjectKeyFromObject(object), latest); err != nil {
		return apierrors.IsNotFound(err)
	} else if latest.GetUID() != object.GetUID() {
		return true
	}
	*object = *latest
	return false
}
