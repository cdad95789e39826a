package clusterapi

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (r *Rig) startStubControlPlane() {
	r.t.Helper()
	plane := &StubControlPlane{ObjectMeta: named(ControlPlaneName)}
	plane.Spec.Version = r.version()
	// Without Machines of the control plane, core honours hooks and drains only if that is managed externally.
	plane.Status.Version, plane.Status.External, plane.Status.Initialization.Initialized = plane.Spec.Version, true, true
	r.create(plane)
	r.createCluster(stubControlPlaneKind)
	r.keepRunning("control plane", time.Second, func(ctx context.Context) error {
		version, err := r.sandbox.ConfiguredVersion(ctx)
		if err != nil || "v"+version == plane.Spec.Version {
			return err
		}
		patch := fmt.Appendf(nil, `{"spec": {"version": %[1]q}, "status": {"version": %[1]q}}`, "v"+version)
		return r.Client.Patch(ctx, plane, client.RawPatch(types.MergePatchType, patch))
	})
}
