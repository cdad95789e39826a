apiVersion: kubeadm.k8s.io/v1beta4
featureGates: {RootlessControlPlane: true}
