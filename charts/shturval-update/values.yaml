# platformVersion, channel and update only seed the cluster's objects. The updater creates an object from
# them when it is absent, and Helm never owns it. To change a setting later, edit the object.

# The platform version that the cluster is on now. Required.
platformVersion: ""

# The spec of the ShturvalUpdateChannel.
channel:
  # The registry and prefix that releases are loaded into, such as registry.example.com/platform. Required.
  repository: ""
  # The PEM key that signs releases, for --set-file. This or publicKeys is required.
  publicKey: ""
  publicKeys: []
  channel: stable
  interval: 6h
  # The name of a kubernetes.io/dockerconfigjson Secret. The updater's own image is pulled with it too.
  pullSecret: ""
  # PEM certificates of a private CA, for --set-file.
  caBundle: ""
  plainHTTP: false

# The spec of the ShturvalUpdate, such as {nodes: {soak: 2m}}.
update: {}

# The updater's image. Defaults to shturval/updater below channel.repository, at the chart's appVersion.
image: ""

# A self-update sets these. Its image, by digest, wins over the one above until the chart's version changes.
releaseDigest: ""
releaseChart: ""
releaseImage: ""
releasePullSecret: ""

# One replica leads, and the others stand by.
replicas: 1

# Objects for the Prometheus Operator. With auto, each is created where the cluster has its kind. Or give true or false.
monitoring:
  podMonitor: auto
  prometheusRule: auto
  # For a Prometheus that selects them by label, such as {release: kube-prometheus-stack}.
  labels: {}

resources:
  requests:
    cpu: 50m
    memory: 128Mi

nodeSelector:
  kubernetes.io/os: linux

# Added to those that let the updater run on a control plane and on a cordoned node.
tolerations: []

# More environment variables, such as HTTPS_PROXY and NO_PROXY.
env: []
