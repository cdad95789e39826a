apiVersion: update.shturval.dev/v1
kind: ShturvalNodePool
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"update.shturval.dev/v1","kind":"ShturvalNodePool","metadata":{"annotations":{},"name":"web","namespace":"shturval-update-system"},"spec":{"clusterAPI":{"machineDeployment":"web","templates":[{"kubernetes":"1.34.3","name":"web-2"}]},"cycle":{"id":"2026-12-26","kubernetes":"1.34.3","maxSurge":"25%","maxUnavailable":1,"template":"web-2"},"maxSurge":2,"maxUnavailable":0,"nodeSelector":{"matchLabels":{"pool":"web"}},"strategy":"RollingUpdate"}}
  name: web
  namespace: shturval-update-system
spec:
  clusterAPI:
    machineDeployment: web
    templates:
    - kubernetes: 1.34.3
      name: web-2
  cycle:
    id: "2026-12-26"
    kubernetes: 1.34.3
    maxSurge: 25%
    maxUnavailable: 1
    template: web-2
  maxSurge: 2
  maxUnavailable: 0
  nodeSelector:
    matchLabels:
      pool: web
  strategy: RollingUpdate
status:
  conditions:
  - lastTransitionTime: "2026-12-26T07:45:02Z"
    message: 1 of 4 nodes done
    observedGeneration: 1
    reason: Cycling
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-26T07:45:02Z"
    message: 1 of 4 nodes done
    observedGeneration: 1
    reason: Cycling
    status: "True"
    type: Reconciling
  - lastTransitionTime: "2026-12-26T07:45:02Z"
    message: 1 of 4 nodes done
    observedGeneration: 1
    reason: Cycling
    status: "False"
    type: Stalled
  cycle:
    awaited:
      nodes: 4
      time: "2026-12-26T07:30:02Z"
    done: 1
    estimatedEndTime: "2026-12-26T08:25:02Z"
    id: "2026-12-26"
    inFlight: 1
    kubernetes: 1.34.3
    maxSurge: 1
    maxUnavailable: 1
    owner: MachineDeployment web
    pace:
      nodes: 0
      time: "2026-12-26T07:15:02Z"
    poolGeneration: 1
    remaining: 2
    resumed: true
    size: 4
    startTime: "2026-12-26T07:15:02Z"
    state: Running
    template: web-2
    waitingFor: a new machine
    warnings:
    - new nodes will lack the label rack
  maxUnavailable: 1
  nodes: 4
  observedGeneration: 1
  owners:
  - MachineDeployment web
  repairs:
    held:
    - message: another repair is running
      name: web-7d9c-b7n2w
      reason: RepairQueued
      requested: true
    recent:
    - cause: NotReady
      machine: web-7d9c-x2k4p
      message: Waiting for the replacement
      node: web-7d9c-x2k4p
      startTime: "2026-12-26T07:36:02Z"
      state: Running
  unavailable: 1
