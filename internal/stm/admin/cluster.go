// Package admin is what a person can do to a cluster, with their own permissions. The commands of stm and the dashboard share it.
package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/internal/base/redact"
	"github.com/shturval-updater/shturval-updater/internal/checks/health"
	"github.com/shturval-updater/shturval-updater/internal/kube/kubeclient"
)

const (
	requestTimeout = 15 * time.Second
	// Poll is the pause between two reads that wait for an answer.
	Poll = 500 * time.Millisecond
	// AnswerTimeout is longer than the updater gives a registry, or its checks.
	AnswerTimeout = 5 * time.Minute
)

// ErrNoAnswer means that the updater is away.
var ErrNoAnswer = fmt.Errorf("the updater has not answered within %s; see: kubectl -n %s get pods", AnswerTimeout, v1.Namespace)

// Await polls until the updater has answered, and returns ErrNoAnswer if the time or ctx ends first.
func Await(ctx context.Context, answered wait.ConditionWithContextFunc) error {
	err := wait.PollUntilContextTimeout(ctx, Poll, AnswerTimeout, true, answered)
	if wait.Interrupted(err) {
		return ErrNoAnswer
	}
	return err
}

// Cluster reads and writes the updater's objects with the user's own permissions.
type Cluster struct {
	client.Client
	Config *rest.Config
}

// scheme is large, and the dashboard has many clusters.
var scheme = sync.OnceValues(kubeclient.Scheme)

// Connect sends no request yet. It may change config.
func Connect(config *rest.Config) (Cluster, error) {
	if config.Timeout == 0 {
		config.Timeout = requestTimeout
	}
	// The API server paces its clients itself, and its warnings are not about what the user has typed.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	log.SetLogger(logr.Discard())
	known, err := scheme()
	if err != nil {
		return Cluster{}, err
	}
	mapper, err := newMapper(config, known)
	if err != nil {
		return Cluster{}, err
	}
	c, err := client.New(config, client.Options{Scheme: known, Mapper: mapper})
	return Cluster{Client: c, Config: config}, err
}

// newMapper knows the kinds that most commands need, which spares them a discovery. It asks the cluster for any other, such as a pod's owner.
func newMapper(config *rest.Config, known *runtime.Scheme) (meta.RESTMapper, error) {
	common := meta.NewDefaultRESTMapper(nil)
	for kind := range known.KnownTypes(v1.GroupVersion) {
		common.Add(v1.GroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	for kind, scope := range map[string]meta.RESTScope{"Node": meta.RESTScopeRoot, "Pod": meta.RESTScopeNamespace, "ConfigMap": meta.RESTScopeNamespace, "Secret": meta.RESTScopeNamespace, "Event": meta.RESTScopeNamespace} {
		common.Add(corev1.SchemeGroupVersion.WithKind(kind), scope)
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	discovered, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	return commonFirst{discovered, common}, err
}

// commonFirst is not meta.FirstHitRESTMapper, whose error for a failed discovery also reads as "no such kind".
type commonFirst struct {
	meta.RESTMapper
	common meta.RESTMapper
}

func (m commonFirst) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if mapping, err := m.common.RESTMapping(kind, versions...); err == nil {
		return mapping, nil
	}
	return m.RESTMapper.RESTMapping(kind, versions...)
}

// Address is the API server's, without a login that the kubeconfig may have put into it.
func (c Cluster) Address() string { return redact.Bare(c.Config.Host) }

// Watcher returns a client whose requests have no time limit.
func (c Cluster) Watcher() (client.WithWatch, error) {
	config := rest.CopyConfig(c.Config)
	config.Timeout = 0
	return client.NewWithWatch(config, client.Options{Scheme: c.Scheme(), Mapper: c.RESTMapper()})
}

// Diagnose runs the health checks. They need no updater.
func (c Cluster) Diagnose(ctx context.Context) health.Report {
	in := health.Input{Config: c.Config, Client: c.Client, Now: time.Now()}
	if in.Update, in.UpdateErr = c.ReadUpdate(ctx); in.UpdateErr != nil {
		in.Update = nil
	}
	return health.Run(ctx, in)
}

// ReadUpdate returns the ShturvalUpdate, which is empty after an error.
func (c Cluster) ReadUpdate(ctx context.Context) (*v1.ShturvalUpdate, error) {
	u := &v1.ShturvalUpdate{}
	return u, c.get(ctx, "ShturvalUpdate", u)
}

// ReadChannel returns the channel.
func (c Cluster) ReadChannel(ctx context.Context) (*v1.ShturvalUpdateChannel, error) {
	ch := &v1.ShturvalUpdateChannel{}
	return ch, c.get(ctx, "ShturvalUpdateChannel", ch)
}

func (c Cluster) get(ctx context.Context, kind string, object client.Object) error {
	return c.Explain(kind, c.Get(ctx, client.ObjectKey{Namespace: v1.Namespace, Name: v1.Name}, object))
}

// Explain words the failure to read one of our kinds.
func (c Cluster) Explain(kind string, err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster at %s has no %s; install the shturval-update chart or, if it is installed, see: kubectl -n %s logs deployment/%s",
			c.Address(), kind, v1.Namespace, v1.Name)
	}
	if err != nil {
		return fmt.Errorf("read the %s: %w", kind, err)
	}
	return nil
}

// Refusal gives the message of a validation rule or a policy without the API server's wrapping.
func Refusal(action string, err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil && len(status.ErrStatus.Details.Causes) > 0 {
		if cause := status.ErrStatus.Details.Causes[0]; apierrors.IsInvalid(err) && cause.Field != "" {
			return fmt.Errorf("the API server refuses %s: %s", cause.Field, cause.Message)
		} else if _, reason, denied := strings.Cut(cause.Message, "denied request: "); denied {
			return fmt.Errorf("%s: %s", action, reason)
		}
	}
	return fmt.Errorf("%s: %w", action, err)
}
