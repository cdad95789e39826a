package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/kinds"
)

const (
	requestTimeout = 15 * time.Second
	clusterPoll    = 500 * time.Millisecond
)

// cluster reads and writes the updater's objects with the user's own rights.
type cluster struct {
	client.Client
	config *rest.Config
}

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
		return cluster{}, usageErrorf("the updater's objects are always in namespace %s; leave out --namespace", v1.Namespace)
	}
	config, err := flags.ToRESTConfig()
	if err != nil {
		return cluster{}, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if config.Timeout == 0 {
		config.Timeout = requestTimeout
	}
	// The API server paces its clients itself, and its warnings are not about what the user has typed.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	log.SetLogger(logr.Discard())
	known, err := kinds.Scheme()
	if err != nil {
		return cluster{}, err
	}
	// These kinds are known, so no discovery is needed.
	mapper := meta.NewDefaultRESTMapper(nil)
	for kind := range known.KnownTypes(v1.GroupVersion) {
		mapper.Add(v1.GroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	for kind, scope := range map[string]meta.RESTScope{"Node": meta.RESTScopeRoot, "Pod": meta.RESTScopeNamespace, "ConfigMap": meta.RESTScopeNamespace, "Secret": meta.RESTScopeNamespace} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), scope)
	}
	c, err := client.New(config, client.Options{Scheme: known, Mapper: mapper})
	return cluster{Client: c, config: config}, err
}

func (c cluster) update(ctx context.Context) (*v1.ShturvalUpdate, error) {
	u := &v1.ShturvalUpdate{}
	return u, c.get(ctx, "ShturvalUpdate", u)
}

func (c cluster) channel(ctx context.Context) (*v1.ShturvalUpdateChannel, error) {
	ch := &v1.ShturvalUpdateChannel{}
	return ch, c.get(ctx, "ShturvalUpdateChannel", ch)
}

func (c cluster) get(ctx context.Context, kind string, object client.Object) error {
	return c.explain(kind, c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}, object))
}

func (c cluster) explain(kind string, err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster at %s has no %s; install the shturval-update chart or, if it is installed, see: kubectl -n %s logs deployment/%s",
			c.config.Host, kind, v1.Namespace, v1.Name)
	}
	if err != nil {
		return fmt.Errorf("read the %s: %w", kind, err)
	}
	return nil
}
