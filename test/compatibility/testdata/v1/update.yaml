apiVersion: update.shturval.dev/v1
kind: ShturvalUpdate
metadata:
  name: shturval-update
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
  cancelVersion: 2.14.2
  drain:
    gracePeriod: 45s
    isolation: true
    isolationTimeout: 1h
    localData: Evict
    onTimeout: Stop
    timeout: 2h
    unmanagedPods: Block
  helmTimeout: 15m
  ignoreWindowFor: 2.15.0
  kubeadm:
    ignorePreflightErrors:
    - SystemVerification
    patchesDir: /etc/kubernetes/patches
  nodes:
    soak: 1s
    timeout: 45m
  services:
  - name: web
    namespace: web
    releaseName: web
  - exclude: true
    name: legacy-logs
  version: 2.14.1
  waive:
  - check: Drains
    version: 2.15.0
status:
  cancelled:
  - 2.14.2
  conditions:
  - lastTransitionTime: "2026-12-26T07:44:28Z"
    message: '2.15.0, stage Kubernetes: Draining node worker-1: pod default/database-b747564cb-k4wfk
      cannot be evicted: The disruption budget database needs 1 healthy pods and has
      1 currently (and 1 more)'
    observedGeneration: 3
    reason: Progressing
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-26T07:44:28Z"
    message: '2.15.0, stage Kubernetes: Draining node worker-1: pod default/database-b747564cb-k4wfk
      cannot be evicted: The disruption budget database needs 1 healthy pods and has
      1 currently (and 1 more)'
    observedGeneration: 3
    reason: Progressing
    status: "True"
    type: Reconciling
  - lastTransitionTime: "2026-12-26T07:43:32Z"
    message: '2.15.0, stage Kubernetes: Draining node worker-1: pod default/database-b747564cb-k4wfk
      cannot be evicted: The disruption budget database needs 1 healthy pods and has
      1 currently (and 1 more)'
    observedGeneration: 3
    reason: Progressing
    status: "False"
    type: Stalled
  currentVersion: 2.14.1
  etcdSnapshots:
  - node: control-plane-1
    path: /var/lib/shturval-update/etcd-snapshots/etcd-20261226T074443Z-before-v1.34.3.db
    revision: 1082
    sha256: 070dc0b86d2020dc06c34819552156a91e4aed8c4e9813f283149a65897b34c1
    size: 8067
    time: "2026-12-26T07:44:43Z"
  floor: 2.15.0
  health:
    time: "2026-12-26T07:44:41Z"
  history:
  - digest: sha256:ae1c409badca127066cfa4386c6a6ada305e3a5f389459caf592840a95bb716a
    from: 2.14.1
    kubernetes: 1.34.3
    result: Unfinished
    startTime: "2026-12-26T07:44:32Z"
    version: 2.15.0
  - digest: sha256:28b19a7d1b919f4750e2ea3c9972a4b4a42444a9de63d6f928a11c322576e128
    endTime: "2026-12-26T07:44:15Z"
    from: 2.14.0
    kubernetes: 1.33.4
    result: Completed
    startTime: "2026-12-26T07:43:58Z"
    version: 2.14.1
  nodes:
    total: 3
    updated: 1
  observedGeneration: 3
  phase: Updating
  preflight:
    checks:
    - name: Artifacts
      result: Passed
    - name: UpdaterVersion
      result: Passed
    - name: VersionSkew
      result: Passed
    - name: Platforms
      result: Passed
    - name: ControlPlaneReady
      result: Passed
    - name: NodePods
      result: Passed
    - name: Machines
      result: Passed
    - name: NodesReady
      result: Passed
      waivable: true
    - name: NodesPull
      result: Passed
      waivable: true
    - name: ImageRepository
      result: Passed
      waivable: true
    - name: EtcdSnapshot
      result: Passed
      waivable: true
    - name: Drains
      problems:
      - message: the budget default/database allows no disruption, with 1 healthy
          of the 1 pods that it wants, and isolation cannot help, as no other node
          suits its selector and tolerations
        object: PodDisruptionBudget default/database
        reason: BudgetExhausted
        remedy: mend or add replicas, or loosen the budget
      result: Waived
      waivable: true
    - name: RemovedAPIs
      result: Passed
      waivable: true
    - name: ServiceNames
      result: Passed
      waivable: true
    - name: HelmReleases
      result: Passed
      waivable: true
    - name: ChartValues
      result: Passed
      waivable: true
    - name: ChartImages
      result: Passed
      waivable: true
    - name: ChartKubernetes
      result: Passed
      waivable: true
    - name: StaticPods
      result: Passed
      waivable: true
    - name: KubeletSettings
      result: Passed
      waivable: true
    - name: DiskSpace
      result: Passed
      waivable: true
    - name: Cgroups
      result: Passed
      waivable: true
    - name: Runtime
      result: Passed
      waivable: true
    time: "2026-12-26T07:44:32Z"
    version: 2.15.0
  route:
  - digest: sha256:ae1c409badca127066cfa4386c6a6ada305e3a5f389459caf592840a95bb716a
    kubernetes: 1.34.3
    version: 2.15.0
  stages:
  - completionTime: "2026-12-26T07:44:40Z"
    message: Updater 2.15.0 is running
    name: Updater
    startTime: "2026-12-26T07:44:32Z"
    state: Completed
  - completionTime: "2026-12-26T07:44:40Z"
    message: Nothing to remove; legacy-logs is excluded
    name: RemoveServices
    startTime: "2026-12-26T07:44:40Z"
    state: Skipped
  - completionTime: "2026-12-26T07:44:42Z"
    message: Updated shturval-node-config
    name: NodeConfig
    startTime: "2026-12-26T07:44:40Z"
    state: Completed
  - message: 'Draining node worker-1: pod default/database-b747564cb-k4wfk cannot
      be evicted: The disruption budget database needs 1 healthy pods and has 1 currently
      (and 1 more)'
    name: Kubernetes
    startTime: "2026-12-26T07:44:42Z"
    state: Running
  - name: Services
    state: NotStarted
  target:
    schedule: daily
    startTime: "2026-12-26T07:44:32Z"
    version: 2.15.0
