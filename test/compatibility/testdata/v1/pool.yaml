apiVersion: update.shturval.dev/v1
kind: ShturvalNodePool
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"update.shturval.dev/v1","kind":"ShturvalNodePool","metadata":{"annotations":{},"name":"general","namespace":"shturval-update-system"},"spec":{"autoRepair":{"diskPressure":"40m","enabled":true,"forceDrainAfter":"2h","machineNotStarted":"45m","machineUnavailable":"12m","nodeMissing":"11m","notReady":"15m"},"drain":{"gracePeriod":"45s","isolation":true,"isolationTimeout":"1h","localData":"Evict","onTimeout":"Stop","timeout":"2h","unmanagedPods":"Block"},"maxUnavailable":"50%","nodeSelector":{"matchExpressions":[{"key":"gpu","operator":"DoesNotExist"}],"matchLabels":{"pool":"general"}},"strategy":"InPlace"}}
  name: general
  namespace: shturval-update-system
spec:
  autoRepair:
    diskPressure: 40m
    enabled: true
    forceDrainAfter: 2h
    machineNotStarted: 45m
    machineUnavailable: 12m
    nodeMissing: 11m
    notReady: 15m
  drain:
    gracePeriod: 45s
    isolation: true
    isolationTimeout: 1h
    localData: Evict
    onTimeout: Stop
    timeout: 2h
    unmanagedPods: Block
  maxUnavailable: 50%
  nodeSelector:
    matchExpressions:
    - key: gpu
      operator: DoesNotExist
    matchLabels:
      pool: general
  strategy: InPlace
status:
  conditions:
  - lastTransitionTime: "2026-12-26T07:43:33Z"
    message: 'Unavailable: worker-1'
    observedGeneration: 1
    reason: Counted
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T07:43:33Z"
    message: 'Unavailable: worker-1'
    observedGeneration: 1
    reason: Counted
    status: "False"
    type: Reconciling
  - lastTransitionTime: "2026-12-26T07:43:33Z"
    message: 'Unavailable: worker-1'
    observedGeneration: 1
    reason: Counted
    status: "False"
    type: Stalled
  maxUnavailable: 1
  nodes: 2
  observedGeneration: 1
  unavailable: 1
