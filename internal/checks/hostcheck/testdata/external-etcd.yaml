apiVersion: kubeadm.k8s.io/v1beta4
controlPlaneEndpoint: api.example:6443
etcd:
  external:
    endpoints: ["https://192.0.2.7:2379", "https://192.0.2.8:2379"]
    caFile: /etc/etcd/ca/ca.crt
    certFile: /etc/etcd/client/tls.crt
    keyFile: /etc/etcd/client/tls.key
