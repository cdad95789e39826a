apiVersion: v1
kind: Node
metadata:
  annotations:
    node.alpha.kubernetes.io/ttl: "0"
    update.shturval.dev/cordoned: "true"
  labels:
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: worker-1
    kubernetes.io/os: linux
    pool: general
  name: worker-1
spec:
  taints:
  - effect: PreferNoSchedule
    key: update.shturval.dev/outdated
  - effect: PreferNoSchedule
    key: update.shturval.dev/draining
  - effect: NoSchedule
    key: node.kubernetes.io/unschedulable
    timeAdded: "2026-12-26T07:44:54Z"
  unschedulable: true
status:
  addresses:
  - address: 2001:db8::2
    type: InternalIP
  allocatable:
    cpu: "8"
    memory: 16Gi
    pods: "110"
  capacity:
    cpu: "8"
    memory: 16Gi
    pods: "110"
  conditions:
  - lastHeartbeatTime: "2026-12-26T07:42:57Z"
    lastTransitionTime: "2026-12-26T07:42:57Z"
    reason: KubeletHasSufficientMemory
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-26T07:42:57Z"
    lastTransitionTime: "2026-12-26T07:42:57Z"
    reason: KubeletHasNoDiskPressure
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-26T07:42:57Z"
    lastTransitionTime: "2026-12-26T07:42:57Z"
    reason: KubeletHasSufficientPID
    status: "False"
    type: PIDPressure
  - lastHeartbeatTime: "2026-12-26T07:42:57Z"
    lastTransitionTime: "2026-12-26T07:42:57Z"
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: amd64
    bootID: ""
    containerRuntimeVersion: containerd://2.1.4
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: v1.33.4
    machineID: ""
    operatingSystem: linux
    osImage: simulated
    systemUUID: ""
