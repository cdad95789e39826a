# Everything is left to kubeadm.
apiVersion: kubeadm.k8s.io/v1beta4
