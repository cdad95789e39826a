---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: shturvalupdateschedules.update.shturval.dev
spec:
  group: update.shturval.dev
  names:
    categories:
    - shturval
    kind: ShturvalUpdateSchedule
    listKind: ShturvalUpdateScheduleList
    plural: shturvalupdateschedules
    shortNames:
    - updateschedule
    singular: shturvalupdateschedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .status.timeZone
      name: Zone
      type: string
    - jsonPath: .spec.windowDuration
      name: Window
      type: string
    - jsonPath: .status.windowOpen
      name: Open
      type: boolean
    - jsonPath: .status.nextWindowStart
      name: Next
      type: string
    - jsonPath: .status.wouldInstall
      name: Would install
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          ShturvalUpdateSchedule lets the cluster update itself inside recurring windows.
          It cannot be deleted while an update runs under it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ShturvalUpdateScheduleSpec says when an update may start
              by itself, and to which versions.
            properties:
              allowMinor:
                description: allowMinor installs the newest version of the installed
                  major. Without it, only patches of the installed minor are.
                type: boolean
              freezes:
                description: freezes lists days on which no scheduled update starts,
                  under this schedule or any other.
                items:
                  description: Freeze is a range of whole days in the schedule's zone.
                  properties:
                    from:
                      description: from is the first day, such as "2026-12-24".
                      format: date
                      maxLength: 10
                      type: string
                    reason:
                      description: reason is shown while the freeze holds an update
                        back.
                      maxLength: 256
                      minLength: 1
                      type: string
                    to:
                      description: to is the last day, such as "2027-01-02".
                      format: date
                      maxLength: 10
                      type: string
                  required:
                  - from
                  - reason
                  - to
                  type: object
                  x-kubernetes-validations:
                  - message: to must not be before from
                    rule: self.from <= self.to
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              minReleaseAge:
                description: |-
                  minReleaseAge is how long this cluster must have been offered a version, and each on the way to it,
                  such as "168h" for a week. Defaults to none.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration in hours, such as 168h for a week
                  rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('0s')
              onWindowExceeded:
                default: Stop
                description: |-
                  onWindowExceeded is Stop, to pause an update when the window closes, or Continue, to let it run to its end.
                  It has no effect on the start. Defaults to Stop.
                enum:
                - Stop
                - Continue
                type: string
              schedule:
                description: |-
                  schedule is a cron expression for the start of each window: minute, hour, day of the month, month
                  and weekday, such as "0 20 * * 6". A start that has passed counts while its window is open.
                maxLength: 256
                type: string
                x-kubernetes-validations:
                - message: must not name a zone; give the five fields alone, and put
                    the zone in timeZone
                  rule: '!self.contains(''TZ='')'
                - message: '@every has no fixed start, so it cannot mark a window;
                    give five fields, such as ''0 20 * * *'''
                  rule: '!self.contains(''@every'')'
                - message: 'must have five fields: minute, hour, day of the month,
                    month and weekday, such as ''0 20 * * *'''
                  rule: self.contains('TZ=') || self.contains('@') || self.matches('^[\\s\\pZ]*([^\\s\\pZ]+[\\s\\pZ]+){4}[^\\s\\pZ]+[\\s\\pZ]*$')
              timeZone:
                description: timeZone is the zone of schedule and freezes, such as
                  "Europe/Berlin". Defaults to the updater's own, usually UTC.
                maxLength: 64
                type: string
              windowDuration:
                default: 24h
                description: windowDuration is how long each window stays open, such
                  as "4h". Defaults to 24h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 30m to a year, in hours and minutes,
                    such as 4h or 1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('30m') && duration(self) <= duration('8784h')
            required:
            - schedule
            type: object
          status:
            default:
              observedGeneration: -1
            description: ShturvalUpdateScheduleStatus shows the windows, and what
              would be installed in them.
            properties:
              conditions:
                description: conditions holds Ready, Reconciling and Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              neverCloses:
                description: neverCloses is true if the windows overlap for more than
                  a year from now.
                type: boolean
              nextChance:
                description: nextChance is the open window or the next, from the first
                  moment at which no freeze holds.
                properties:
                  end:
                    description: end is when its window closes. It is absent if that
                      never happens.
                    format: date-time
                    type: string
                  start:
                    description: start is when it begins. It is absent if that time
                      is now.
                    format: date-time
                    type: string
                type: object
              nextWindowEnd:
                description: nextWindowEnd is when that one closes.
                format: date-time
                type: string
              nextWindowStart:
                description: nextWindowStart is when the next window opens.
                format: date-time
                type: string
              nextWindows:
                description: nextWindows lists the next three windows.
                items:
                  description: Window is a time in which a schedule may start an update.
                  properties:
                    end:
                      description: end is when it closes, unless the next has opened
                        by then.
                      format: date-time
                      type: string
                    freeze:
                      description: freeze gives the reason of a freeze that covers
                        all of it.
                      maxLength: 256
                      type: string
                    start:
                      description: start is when it opens.
                      format: date-time
                      type: string
                  required:
                  - end
                  - start
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status answers.
                format: int64
                type: integer
              timeZone:
                description: timeZone is the zone in force.
                maxLength: 64
                type: string
              updatingTo:
                description: updatingTo is the target of the update that runs under
                  this schedule, also while that is paused or has failed.
                maxLength: 128
                type: string
              windowEnd:
                description: windowEnd is when the open window closes, with those
                  that overlap it.
                format: date-time
                type: string
              windowOpen:
                description: windowOpen is true inside a window, also during a freeze.
                type: boolean
              wouldInstall:
                description: wouldInstall is the version that this schedule would
                  install if its window opened now.
                maxLength: 128
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
