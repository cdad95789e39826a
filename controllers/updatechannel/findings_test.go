package updatechannel

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/shturval-updater/shturval-updater/api/v1"
	"github.com/shturval-updater/shturval-updater/bundle"
	"github.com/shturval-updater/shturval-updater/channel"
	"github.com/shturval-updater/shturval-updater/internal/platform/source"
	"github.com/shturval-updater/shturval-updater/versionmap"
)

type offers = []channel.Offer

func offer(version string, loaded bool, err error) channel.Offer {
	o := channel.Offer{Release: versionmap.Release{Version: version}, Loaded: loaded, Err: err}
	if err == nil {
		o.Route = []channel.Stop{{Release: &bundle.Release{Version: "2.14.0"}}, {Release: &bundle.Release{Version: version}}}
	}
	return o
}

var (
	whole       = offer("2.14.1", true, nil)
	withdrawn   = offer("2.14.2", true, &versionmap.Refusal{Reason: versionmap.Withdrawn})
	damaged     = offer("2.15.0", true, bundle.ErrIncomplete)
	stopMissing = offer("2.15.0", true, fmt.Errorf("%w: through 2.14.0", channel.ErrMissing))
	absent      = offer("2.16.0", false, channel.ErrMissing)
	unreachable = offer("3.0.0", true, &versionmap.Refusal{Reason: versionmap.NoRoute})
)

func TestDecide(t *testing.T) {
	for _, tt := range []struct {
		name          string
		offers        offers
		reason, words string
		retry         bool
	}{
		{"nothing newer", nil, v1.ReasonUpToDate, "2.13.0", false},
		{"only a withdrawn release", offers{withdrawn}, v1.ReasonUpToDate, "2.13.0", false},
		{"one on offer, others not loaded", offers{unreachable, absent, whole}, v1.ReasonUpdatesAvailable, "Available: 2.14.1", false},
		{"one on offer, one damaged", offers{damaged, whole}, v1.ReasonUpdatesAvailable, "2.14.1. 2.15.0 cannot be installed", true},
		{"a dead end is not up to date", offers{unreachable, withdrawn}, v1.ReasonNoRoute, "3.0.0", false},
		{"nothing is loaded", offers{unreachable, absent}, v1.ReasonReleaseMissing, "2.16.0", true},
		{"what was loaded matters most", offers{absent, damaged}, v1.ReasonReleaseIncomplete, "2.15.0", true},
		{"a missing stop is named", offers{absent, stopMissing}, v1.ReasonReleaseMissing, "through 2.14.0", true},
	} {
		f := decide(snapshot{installed: "2.13.0", offers: tt.offers})
		ready := tt.reason == v1.ReasonUpToDate || tt.reason == v1.ReasonUpdatesAvailable
		if f.outcome.Reason != tt.reason || f.outcome.IsReady() != ready || !strings.Contains(f.outcome.Message, tt.words) || f.retry != tt.retry {
			t.Errorf("%s: got %+v and retry %t; want %s with %q", tt.name, f.outcome, f.retry, tt.reason, tt.words)
		}
		if len(f.available)+len(f.unavailable) != len(tt.offers) {
			t.Errorf("%s: lists %v and %v, want each of %d offers once", tt.name, f.available, f.unavailable, len(tt.offers))
		}
	}
}

func TestFindingsFitTheStatus(t *testing.T) {
	wordy := offer("2.15.0", true, errors.New(strings.Repeat("long ", 1000)))
	f := decide(snapshot{installed: "2.13.0", offers: slices.Repeat(offers{whole, wordy}, 100)})
	if len(f.available) != 64 || len(f.unavailable) != 64 || len(f.unavailable[0].Message) > 4096 {
		t.Errorf("got %d and %d versions, and a message of %d bytes", len(f.available), len(f.unavailable), len(f.unavailable[0].Message))
	}
	if route := f.available[0].Route; !slices.Equal(route, []string{"2.14.0", "2.14.1"}) {
		t.Errorf("route = %v", route)
	}
}

func TestEachFailureHasItsOwnReason(t *testing.T) {
	for err, reason := range map[error]string{
		bundle.ErrUnreachable:  v1.ReasonRegistryUnreachable,
		bundle.ErrTLS:          v1.ReasonTLSFailed,
		bundle.ErrUnauthorized: v1.ReasonCredentialsRefused,
		bundle.ErrUntrusted:    v1.ReasonSignatureNotTrusted,
		bundle.ErrMismatch:     v1.ReasonContentMismatch,
		channel.ErrNoMap:       v1.ReasonMapMissing,
		channel.ErrReplayed:    v1.ReasonMapReplayed,
		&versionmap.Refusal{Reason: versionmap.InstalledUnknown}: v1.ReasonInstalledVersionUnknown,
	} {
		// Only a registry that is away may come back without a person.
		f := failure(source.Problem(fmt.Errorf("poll: %w", err)))
		if f.outcome.Reason != reason || f.outcome.IsStalled() == (reason == v1.ReasonRegistryUnreachable) || !f.retry {
			t.Errorf("failure(%v) = %+v, want %s and a retry", err, f, reason)
		}
	}
}
