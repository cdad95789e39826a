package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shturval-updater/shturval-updater/internal/kube/kubeadm"
)

// dnsTagAnnotation holds the dns.imageTag that we have set. Any other is the administrator's.
const dnsTagAnnotation = "update.shturval.dev/coredns-tag"

// Images is what a KubeadmControlPlane must be told with a new version. It goes by its own spec, and not by kubeadm-config:
// it would keep kube-proxy's repository and CoreDNS's tag, and write its own repositories over the ConfigMap's.
type Images struct {
	Config kubeadm.Config
	// CoreDNS is the release's tag, and RunningDNS the image of the Deployment coredns. Either may be empty.
	CoreDNS, RunningDNS string
	// Kept says why CoreDNS is not ours to change, if that is known already.
	Kept string
}

func (o *Owner) clusterConfiguration() *bootstrapv1.ClusterConfiguration {
	return &o.ControlPlane.Spec.KubeadmConfigSpec.ClusterConfiguration
}

func (o *Owner) skipsCoreDNS() bool {
	_, skips := o.ControlPlane.Annotations[controlplanev1.SkipCoreDNSAnnotation]
	return skips
}

func (i Images) runningTag() string {
	image, _, _ := strings.Cut(i.RunningDNS, "@")
	_, tag, _ := strings.Cut(path.Base(image), ":")
	return tag
}

// WhyDNSStays says why CoreDNS keeps its image. It returns "" if that is not so, or if there is no CoreDNS.
func (i Images) WhyDNSStays(o *Owner) string {
	theirs := func(tag string) bool { return tag != "" && tag != o.ControlPlane.Annotations[dnsTagAnnotation] }
	switch own := o.clusterConfiguration().DNS.ImageTag; {
	case i.RunningDNS == "":
		return ""
	case o.skipsCoreDNS():
		return o.String() + " has the annotation " + controlplanev1.SkipCoreDNSAnnotation
	case theirs(own):
		return o.String() + " has a dns.imageTag of yours; remove that to have updates set it"
	case own == "" && theirs(i.Config.DNS.ImageTag):
		return "kubeadm-config has a dns.imageTag of yours"
	case i.Kept != "":
		return i.Kept
	case i.CoreDNS == "":
		return "the release's is not known"
	case kubeadm.Below(i.CoreDNS, i.runningTag()):
		return "it is newer than the release's " + i.CoreDNS
	}
	return ""
}

func (i Images) setsDNS(o *Owner) bool { return i.RunningDNS != "" && i.WhyDNSStays(o) == "" }

// Set is a Change. What the release does not bring stays where it comes from now.
func (i Images) Set(o *Owner) {
	c := o.clusterConfiguration()
	former := c.ImageRepository
	c.ImageRepository = i.Config.Repositories()[0].Repository
	moves := former != c.ImageRepository
	if i.setsDNS(o) {
		c.DNS.ImageRepository = i.Config.DNS.ImageRepository
		o.setDNSTag(i.CoreDNS)
	} else if moves && i.RunningDNS != "" && !o.skipsCoreDNS() {
		c.DNS.ImageRepository = cmp.Or(c.DNS.ImageRepository, path.Dir(i.RunningDNS))
	}
	switch etcd, theirs := &c.Etcd.Local, i.Config.Etcd.Local; {
	case c.Etcd.External.IsDefined():
	case etcd.ImageTag != "" && moves:
		etcd.ImageRepository = cmp.Or(etcd.ImageRepository, theirs.ImageRepository, former)
	case etcd.ImageTag == "" && theirs.ImageTag == "":
		etcd.ImageRepository = theirs.ImageRepository
	}
}

func (o *Owner) setDNSTag(tag string) {
	o.clusterConfiguration().DNS.ImageTag, o.annotations()[dnsTagAnnotation] = tag, tag
}

// Anchor returns the Change that must come first, or nil. The webhook judges a new dns.imageTag only against
// a former one, so the running tag is written down. That replaces no machine and no pod.
func (i Images) Anchor(o *Owner) Change {
	if !i.setsDNS(o) || o.clusterConfiguration().DNS.ImageTag != "" || i.runningTag() == i.CoreDNS {
		return nil
	}
	return func(o *Owner) { o.setDNSTag(i.runningTag()) }
}

// With is one Change for both, so that the machines are replaced once.
func (i Images) With(change Change) Change {
	return func(o *Owner) {
		change(o)
		i.Set(o)
	}
}

// Admitted returns the images with which try accepts a change. A CoreDNS that Cluster API cannot migrate to is left out.
func (i Images) Admitted(o *Owner, change Change, try func(Change) error) (Images, error) {
	err := try(i.With(change))
	if !Refused(err) || !i.setsDNS(o) {
		return i, err
	}
	i.Kept = fmt.Sprintf("Cluster API refuses %s: %s", i.CoreDNS, oneLine(err.Error()))
	return i, try(i.With(change))
}

// Refused tells admission's answer from a failed request, and from a user who may not patch at all.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "cannot patch resource")
}

// DryRun returns a function that asks admission about a change.
func (a *API) DryRun(ctx context.Context, o *Owner) func(Change) error {
	return func(change Change) error {
		return a.client.Patch(ctx, o.after(change), client.MergeFrom(o.fields().object), client.DryRunAll)
	}
}
