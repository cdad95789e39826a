# The ordinary cluster's own kube-proxy. It has the ServiceAccount that kubeadm made.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-proxy
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: node-proxy}
  template:
    metadata:
      labels: {app: node-proxy}
    spec:
      hostNetwork: true
      serviceAccountName: kube-proxy
      tolerations:
        - operator: Exists
      containers:
        - name: proxy
          image: registry.k8s.io/kube-proxy:@VERSION@
          args:
            - --cluster-cidr=10.244.0.0/16
            - --conntrack-max-per-core=0
            - --conntrack-tcp-timeout-established=0
            - --conntrack-tcp-timeout-close-wait=0
          env:
            - {name: KUBERNETES_SERVICE_HOST, value: "@ADDRESS@"}
            - {name: KUBERNETES_SERVICE_PORT, value: "6443"}
          securityContext: {privileged: true}
