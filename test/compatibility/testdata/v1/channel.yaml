apiVersion: update.shturval.dev/v1
kind: ShturvalUpdateChannel
metadata:
  name: shturval-update
  namespace: shturval-update-system
spec:
  caBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBnzCCAUSgAwIBAgIUA37JSR71tf3QtgqnmiXJ1yKQ/AswCgYIKoZIzj0EAwIw
    LTErMCkGA1UEAxMidGVzdCBDQSBJUk9SVFZHVUhYTUNCQjRONDVDWEdHN0xBMzAe
    Fw0yNjEyMjYwNjQyMzBaFw0yNzEyMjYwNzQyMzBaMC0xKzApBgNVBAMTInRlc3Qg
    Q0EgSVJPUlRWR1VIWE1DQkI0TjQ1Q1hHRzdMQTMwWTATBgcqhkjOPQIBBggqhkjO
    PQMBBwNCAASfQBNgXEj/flHnfrLHAX/WxZsxXAMe4i0LXrBQ2D1v+O0L0RvPTbur
    bhcxUc0PtosCUCyRwzzKkEVm07v9gV3Eo0IwQDAOBgNVHQ8BAf8EBAMCAgQwDwYD
    VR0TAQH/BAUwAwEB/zAdBgNVHQ4EFgQUbBtcvJDGWEt9cDUbKZ+ITqJXCxowCgYI
    KoZIzj0EAwIDSQAwRgIhAKdb6YCX9p/vumBYxToJom96xTWy4JcYpNV2n5wNqoHq
    AiEAuPZ+l/iuBXFGRxKsjL+UHjYDe+lHgIAQs5x0I9Yt2GQ=
    -----END CERTIFICATE-----
  channel: stable
  interval: 6h0m0s
  publicKeys:
  - |
    -----BEGIN PUBLIC KEY-----
    MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEQDAsemzgnvQkqL6IoQZWnfh7Zex9
    Wv9JTorxl/yKOfQ2AgnGhgyrs+WnPgCWZS7NpllThAoZY2xN4wiEVWaUFw==
    -----END PUBLIC KEY-----
  pullSecret: mirror
  repository: 127.0.0.1:36009/platform
status:
  available:
  - firstOffered: "2026-12-26T07:44:22Z"
    kubernetes: 1.34.3
    route:
    - 2.15.0
    version: 2.15.0
  conditions:
  - lastTransitionTime: "2026-12-26T07:43:32Z"
    message: 'Available: 2.15.0'
    observedGeneration: 1
    reason: UpdatesAvailable
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-26T07:43:32Z"
    message: 'Available: 2.15.0'
    observedGeneration: 1
    reason: UpdatesAvailable
    status: "False"
    type: Reconciling
  - lastTransitionTime: "2026-12-26T07:43:32Z"
    message: 'Available: 2.15.0'
    observedGeneration: 1
    reason: UpdatesAvailable
    status: "False"
    type: Stalled
  installedVersion: 2.14.1
  lastHandledRefresh: 1798271061467-RJDADX
  lastSyncTime: "2026-12-26T07:44:40Z"
  mapRevision: 5
  nextSyncTime: "2026-12-26T13:44:40Z"
  observedGeneration: 1
