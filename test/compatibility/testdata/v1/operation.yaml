apiVersion: update.shturval.dev/v1
kind: ShturvalNodeOperation
metadata:
  finalizers:
  - update.shturval.dev/undo
  name: worker-1
  namespace: shturval-update-system
spec:
  nodeName: worker-1
  nodeUID: 393bc153-9245-4930-a79d-d4936e360cc0
  reason: Update
status:
  blockers:
  - cause: 'cannot be evicted: The disruption budget database needs 1 healthy pods
      and has 1 currently'
    name: database-b747564cb-k4wfk
    namespace: default
  - cause: is isolated; the replacement shop-66f968bc79-snqll is not available yet
    name: shop-66f968bc79-59xj7
    namespace: default
  conditions:
  - lastTransitionTime: "2026-12-26T07:44:53Z"
    message: 'Draining node worker-1: pod default/database-b747564cb-k4wfk cannot
      be evicted: The disruption budget database needs 1 healthy pods and has 1 currently
      (and 1 more)'
    observedGeneration: 1
    reason: Draining
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-26T07:44:53Z"
    message: 'Draining node worker-1: pod default/database-b747564cb-k4wfk cannot
      be evicted: The disruption budget database needs 1 healthy pods and has 1 currently
      (and 1 more)'
    observedGeneration: 1
    reason: Draining
    status: "True"
    type: Reconciling
  - lastTransitionTime: "2026-12-26T07:44:53Z"
    message: 'Draining node worker-1: pod default/database-b747564cb-k4wfk cannot
      be evicted: The disruption budget database needs 1 healthy pods and has 1 currently
      (and 1 more)'
    observedGeneration: 1
    reason: Draining
    status: "False"
    type: Stalled
  cordoned: true
  drainNotes:
  - message: it is evicted without a replacement first, as no other node suits its
      selector and tolerations
    reason: NotIsolated
    time: "2026-12-26T07:44:54Z"
    workload: Deployment default/database
  observedGeneration: 1
  step: Draining
  stepStartTime: "2026-12-26T07:44:54Z"
