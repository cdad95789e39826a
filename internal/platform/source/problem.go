package source

import (
	"context"
	"errors"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/kube/report"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

var refusalReasons = map[versionmap.Reason]string{
	versionmap.InstalledUnknown: v1.ReasonInstalledVersionUnknown,
	versionmap.TargetUnknown:    v1.ReasonTargetUnknown,
	versionmap.Downgrade:        v1.ReasonDowngradeRefused,
	versionmap.Withdrawn:        v1.ReasonReleaseWithdrawn,
	versionmap.NoRoute:          v1.ReasonNoRoute,
}

var errorReasons = []struct {
	err    error
	reason string
}{
	{bundle.ErrTLS, v1.ReasonTLSFailed},
	{bundle.ErrUnauthorized, v1.ReasonCredentialsRefused},
	{bundle.ErrUnreachable, v1.ReasonRegistryUnreachable},
	{context.DeadlineExceeded, v1.ReasonRegistryUnreachable},
	{bundle.ErrUntrusted, v1.ReasonSignatureNotTrusted},
	{bundle.ErrMismatch, v1.ReasonContentMismatch},
	{bundle.ErrIncomplete, v1.ReasonReleaseIncomplete},
	{bundle.ErrNotFound, v1.ReasonReleaseMissing},
	{channel.ErrMissing, v1.ReasonReleaseMissing},
	{channel.ErrWrongMap, v1.ReasonContentMismatch},
	{channel.ErrNoMap, v1.ReasonMapMissing},
	{channel.ErrReplayed, v1.ReasonMapReplayed},
}

// Problem gives an error of the packages bundle, channel and versionmap the reason that a status shows.
func Problem(err error) *report.Problem {
	if refusal, ok := errors.AsType[*versionmap.Refusal](err); ok {
		return &report.Problem{Reason: refusalReasons[refusal.Reason], Message: err.Error()}
	}
	for _, known := range errorReasons {
		if errors.Is(err, known.err) {
			return &report.Problem{Reason: known.reason, Message: err.Error()}
		}
	}
	return &report.Problem{Reason: v1.ReasonContentUnreadable, Message: err.Error()}
}
