apiVersion: kubeadm.k8s.io/v1beta4
networking:
  podSubnet: 2001:db8:42::/56,10.244.0.0/16
  serviceSubnet: 2001:db8:43::/112,10.96.0.0/16
