apiVersion: kubeadm.k8s.io/v1beta4
clusterName: production
certificatesDir: /srv/pki/
networking: {podSubnet: 10.244.0.0/16, serviceSubnet: 10.100.0.0/16, dnsDomain: example.internal}
apiServer:
  extraArgs:
    - {name: oidc-client-id, value: kubernetes}
    - {name: enable-admission-plugins, value: "NodeRestriction,AlwaysPullImages"}
    - {name: service-account-issuer, value: "https://a.example"}
    - {name: service-account-issuer, value: "https://b.example"}
    - {name: authorization-config, value: /etc/kubernetes/authorization.yaml}
    - {name: audit-log-path, value: "-"}
  extraVolumes:
    - {name: audit, hostPath: /var/log/audit/, mountPath: /audit, pathType: DirectoryOrCreate}
  extraEnvs:
    - {name: HTTPS_PROXY, value: "http://proxy.example"}
    - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
controllerManager:
  extraArgs:
    - {name: bind-address, value: 0.0.0.0}
    - {name: flex-volume-plugin-dir, value: /opt/plugins}
scheduler:
  extraArgs: [{name: config, value: /etc/scheduler.yaml}]
  extraVolumes: [{name: config, hostPath: /etc/scheduler.yaml, mountPath: /etc/scheduler.yaml, readOnly: true}]
etcd:
  local:
    dataDir: /srv/etcd
    extraArgs:
      - {name: listen-metrics-urls, value: "http://0.0.0.0:2381"}
      - {name: advertise-client-urls, value: "https://etcd.example:2379"}
    extraEnvs: [{name: GOGC, value: "50"}]
