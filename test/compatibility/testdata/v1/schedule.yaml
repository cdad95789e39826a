apiVersion: update.shturval.dev/v1
kind: ShturvalUpdateSchedule
metadata:
  name: daily
  namespace: shturval-update-system
spec:
  allowMinor: true
  freezes:
  - from: "2026-12-28"
    reason: stocktaking
    to: "2026-12-28"
  minReleaseAge: 1s
  onWindowExceeded: Continue
  schedule: 0 3,15 * * *
  timeZone: Europe/Berlin
  windowDuration: 11h
status:
  conditions:
  - lastTransitionTime: "2026-12-26T07:44:22Z"
    message: The window is open until Sat 2026-12-26 14:00 CET. The update to 2.15.0
      runs under this schedule
    observedGeneration: 1
    reason: WindowOpen
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T07:44:22Z"
    message: The window is open until Sat 2026-12-26 14:00 CET. The update to 2.15.0
      runs under this schedule
    observedGeneration: 1
    reason: WindowOpen
    status: "False"
    type: Reconciling
  - lastTransitionTime: "2026-12-26T07:44:22Z"
    message: The window is open until Sat 2026-12-26 14:00 CET. The update to 2.15.0
      runs under this schedule
    observedGeneration: 1
    reason: WindowOpen
    status: "False"
    type: Stalled
  nextChance:
    end: "2026-12-26T13:00:00Z"
  nextWindowEnd: "2026-12-27T01:00:00Z"
  nextWindowStart: "2026-12-26T14:00:00Z"
  nextWindows:
  - end: "2026-12-27T01:00:00Z"
    start: "2026-12-26T14:00:00Z"
  - end: "2026-12-27T13:00:00Z"
    start: "2026-12-27T02:00:00Z"
  - end: "2026-12-28T01:00:00Z"
    start: "2026-12-27T14:00:00Z"
  observedGeneration: 1
  timeZone: Europe/Berlin
  updatingTo: 2.15.0
  windowEnd: "2026-12-26T13:00:00Z"
  windowOpen: true
