// Command operator runs a server on each node for each Store, in the namespace "stores":
//
//	operator VERSION
//
// As with Calico's operator, the server's image is compiled in, so no chart shows it.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const namespace = "stores"

var (
	stores = schema.GroupVersionResource{Group: "lab.example.com", Version: "v1", Resource: "stores"}
	// operands is by the operator's version. The project has moved to another registry in between.
	operands = map[string]string{
		"1.0.0": "quay.io/example/store-server:7.1",
		"2.0.0": "ghcr.io/example/store-server:8.0",
	}
)

type operator struct {
	stores  metadata.ResourceInterface
	servers appsclient.DaemonSetInterface
	image   string
}

func main() {
	if len(os.Args) != 2 || operands[os.Args[1]] == "" {
		log.Fatal("usage: operator VERSION")
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	config.Timeout = 10 * time.Second
	o := operator{
		stores:  metadata.NewForConfigOrDie(config).Resource(stores),
		servers: appsclient.NewForConfigOrDie(config).DaemonSets(namespace),
		image:   operands[os.Args[1]],
	}
	for ; ; time.Sleep(2 * time.Second) {
		if err := o.reconcile(context.Background()); err != nil {
			log.Print(err)
		}
	}
}

func (o operator) reconcile(ctx context.Context) error {
	list, err := o.stores.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, store := range list.Items {
		_, failed := o.servers.Apply(ctx, o.server(store.ObjectMeta), metav1.ApplyOptions{FieldManager: "store-operator", Force: true})
		err = errors.Join(err, failed)
	}
	return err
}

func (o operator) server(store metav1.ObjectMeta) *appsapply.DaemonSetApplyConfiguration {
	labels := map[string]string{"store": store.Name}
	owner := metaapply.OwnerReference().WithAPIVersion(stores.GroupVersion().String()).WithKind("Store").
		WithName(store.Name).WithUID(store.UID).WithController(true)
	container := coreapply.Container().WithName("server").WithImage(o.image).
		WithEnv(coreapply.EnvVar().WithName("GREETING").WithValue(os.Getenv("GREETING")))
	pod := coreapply.PodSpec().WithContainers(container).WithTolerations(coreapply.Toleration().WithOperator(corev1.TolerationOpExists))
	return appsapply.DaemonSet(store.Name, namespace).WithOwnerReferences(owner).WithSpec(appsapply.DaemonSetSpec().
		WithSelector(metaapply.LabelSelector().WithMatchLabels(labels)).
		WithTemplate(coreapply.PodTemplateSpec().WithLabels(labels).WithSpec(pod)))
}
