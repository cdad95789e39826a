apiVersion: v1
kind: Pod
metadata:
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    update.shturval.dev/isolated: '{"replicaSet":"282fa878-e210-462f-8e22-c0c812e4aac1","deployment":"35d169f3-bef5-4d63-a574-a618c1141a3b","drain":"4340c65b-591f-4d27-845f-5326bf103291","since":"2026-12-26T07:44:54.142823285Z","deadline":"2026-12-26T08:44:54.142823285Z","serving":2}'
  generateName: shop-66f968bc79-
  labels:
    app: shop
    update.shturval.dev/isolated: "true"
  name: shop-66f968bc79-59xj7
  namespace: default
spec:
  containers:
  - image: 127.0.0.1:36009/platform/samples/web:2.14.0
    imagePullPolicy: IfNotPresent
    name: web
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-n642w
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: worker-1
  nodeSelector:
    pool: general
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-n642w
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-26T07:44:18Z"
    status: "True"
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: "2026-12-26T07:44:18Z"
    status: "True"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-12-26T07:44:18Z"
    status: "True"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-12-26T07:44:18Z"
    status: "True"
    type: Ready
  containerStatuses:
  - image: 127.0.0.1:36009/platform/samples/web:2.14.0
    imageID: 127.0.0.1:36009/platform/samples/web@sha256:393db67d96f0bb0f42d504885ddfd5f8d4f70ae11efb6d0c76c63db3c64f3c18
    lastState: {}
    name: web
    ready: true
    restartCount: 0
    started: true
    state:
      running:
        startedAt: "2026-12-26T07:44:18Z"
  phase: Running
  podIP: 10.244.0.25
  podIPs:
  - ip: 10.244.0.25
  qosClass: BestEffort
  startTime: "2026-12-26T07:44:18Z"
