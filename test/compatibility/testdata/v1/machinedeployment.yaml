apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  annotations:
    update.shturval.dev/cycle: '{"cycle":"web/2026-12-26","size":4,"replicas":4,"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":"10%","maxSurge":2}},"autoscaler":{"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size":"9","cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size":"2"},"former":{"template":"web-1","kubernetes":"1.33.4"},"formerAfter":"2026-11-01T00:00:00Z"}'
  name: web
  namespace: fleet
spec:
  clusterName: prod
  replicas: 4
  rollout:
    after: "2026-11-01T00:00:00Z"
    strategy:
      type: OnDelete
  selector:
    matchLabels:
      pool: web
  template:
    spec:
      bootstrap:
        dataSecretName: join
      clusterName: prod
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: StubMachineTemplate
        name: web-2
      version: v1.34.3
