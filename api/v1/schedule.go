package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ShturvalUpdateSchedule lets the cluster update itself inside recurring windows.
// It cannot be deleted while an update runs under it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=updateschedule,categories=shturval
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.spec.schedule`
// +kubebuilder:printcolumn:name="Zone",type=string,JSONPath=`.status.timeZone`
// +kubebuilder:printcolumn:name="Window",type=string,JSONPath=`.spec.windowDuration`
// +kubebuilder:printcolumn:name="Open",type=boolean,JSONPath=`.status.windowOpen`
// +kubebuilder:printcolumn:name="Next",type=string,JSONPath=`.status.nextWindowStart`
// +kubebuilder:printcolumn:name="Would install",type=string,JSONPath=`.status.wouldInstall`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ShturvalUpdateSchedule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ShturvalUpdateScheduleSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ShturvalUpdateScheduleStatus `json:"status,omitzero"`
}

// WindowPolicy says what becomes of an update when its window closes.
// +kubebuilder:validation:Enum=Stop;Continue
type WindowPolicy string

const (
	// WindowStop pauses the update until the next window.
	WindowStop WindowPolicy = "Stop"
	// WindowContinue lets the update run to its end.
	WindowContinue WindowPolicy = "Continue"
)

// ShturvalUpdateScheduleSpec says when an update may start by itself, and to which versions.
type ShturvalUpdateScheduleSpec struct {
	// schedule is a cron expression for the start of each window: minute, hour, day of the month, month
	// and weekday, such as "0 20 * * 6". A start that has passed counts while its window is open.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="!self.contains('TZ=')",message="must not name a zone; give the five fields alone, and put the zone in timeZone"
	// +kubebuilder:validation:XValidation:rule="!self.contains('@every')",message="@every has no fixed start, so it cannot mark a window; give five fields, such as '0 20 * * *'"
	// +kubebuilder:validation:XValidation:rule="self.contains('TZ=') || self.contains('@') || self.matches('^[\\\\s\\\\pZ]*([^\\\\s\\\\pZ]+[\\\\s\\\\pZ]+){4}[^\\\\s\\\\pZ]+[\\\\s\\\\pZ]*$')",message="must have five fields: minute, hour, day of the month, month and weekday, such as '0 20 * * *'"
	Schedule string `json:"schedule"`

	// timeZone is the zone of schedule and freezes, such as "Europe/Berlin". Defaults to the updater's own, usually UTC.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`

	// windowDuration is how long each window stays open, such as "4h". Defaults to 24h.
	// +optional
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('30m') && duration(self) <= duration('8784h')",message="must be a duration from 30m to a year, in hours and minutes, such as 4h or 1h30m"
	WindowDuration *metav1.Duration `json:"windowDuration,omitempty"`

	// onWindowExceeded is Stop, to pause an update when the window closes, or Continue, to let it run to its end.
	// It has no effect on the start. Defaults to Stop.
	// +optional
	// +kubebuilder:default=Stop
	OnWindowExceeded WindowPolicy `json:"onWindowExceeded,omitempty"`

	// allowMinor installs the newest version of the installed major. Without it, only patches of the installed minor are.
	// +optional
	AllowMinor bool `json:"allowMinor,omitempty"`

	// minReleaseAge is how long this cluster must have been offered a version, and each on the way to it,
	// such as "168h" for a week. Defaults to none.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration in hours, such as 168h for a week"
	MinReleaseAge *metav1.Duration `json:"minReleaseAge,omitempty"`

	// freezes lists days on which no scheduled update starts, under this schedule or any other.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Freezes []Freeze `json:"freezes,omitempty"`
}

// Freeze is a range of whole days in the schedule's zone.
// +kubebuilder:validation:XValidation:rule="self.from <= self.to",message="to must not be before from"
type Freeze struct {
	// from is the first day, such as "2026-12-24".
	// +kubebuilder:validation:MaxLength=10
	// +kubebuilder:validation:Format=date
	From string `json:"from"`

	// to is the last day, such as "2027-01-02".
	// +kubebuilder:validation:MaxLength=10
	// +kubebuilder:validation:Format=date
	To string `json:"to"`

	// reason is shown while the freeze holds an update back.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason"`
}

// ShturvalUpdateScheduleStatus shows the windows, and what would be installed in them.
type ShturvalUpdateScheduleStatus struct {
	// observedGeneration is the generation of the spec that this status answers.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready, Reconciling and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// timeZone is the zone in force.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`

	// windowOpen is true inside a window, also during a freeze.
	// +optional
	WindowOpen bool `json:"windowOpen"`

	// windowEnd is when the open window closes, with those that overlap it.
	// +optional
	WindowEnd *metav1.Time `json:"windowEnd,omitempty"`

	// neverCloses is true if the windows overlap for more than a year from now.
	// +optional
	NeverCloses bool `json:"neverCloses,omitempty"`

	// nextWindowStart is when the next window opens.
	// +optional
	NextWindowStart *metav1.Time `json:"nextWindowStart,omitempty"`

	// nextWindowEnd is when that one closes.
	// +optional
	NextWindowEnd *metav1.Time `json:"nextWindowEnd,omitempty"`

	// nextWindows lists the next three windows.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	NextWindows []Window `json:"nextWindows,omitempty"`

	// nextChance is the open window or the next, from the first moment at which no freeze holds.
	// +optional
	NextChance *Chance `json:"nextChance,omitempty"`

	// wouldInstall is the version that this schedule would install if its window opened now.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	WouldInstall string `json:"wouldInstall,omitempty"`

	// updatingTo is the target of the update that runs under this schedule, also while that is paused or has failed.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	UpdatingTo string `json:"updatingTo,omitempty"`
}

// Window is a time in which a schedule may start an update.
type Window struct {
	// start is when it opens.
	Start metav1.Time `json:"start"`

	// end is when it closes, unless the next has opened by then.
	End metav1.Time `json:"end"`

	// freeze gives the reason of a freeze that covers all of it.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Freeze string `json:"freeze,omitempty"`
}

// Chance is the next time in which a schedule may start an update.
type Chance struct {
	// start is when it begins. It is absent if that time is now.
	// +optional
	Start *metav1.Time `json:"start,omitempty"`

	// end is when its window closes. It is absent if that never happens.
	// +optional
	End *metav1.Time `json:"end,omitempty"`
}

// ShturvalUpdateScheduleList is a list of schedules.
//
// +kubebuilder:object:root=true
type ShturvalUpdateScheduleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ShturvalUpdateSchedule `json:"items"`
}
