apiVersion: kubeadm.k8s.io/v1beta3
apiServer:
  extraArgs: {authorization-mode: "Node,RBAC,Webhook", profiling: "false", etcd-prefix: ""}
etcd:
  local:
    extraArgs: {quota-backend-bytes: "8589934592"}
