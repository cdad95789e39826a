apiVersion: v1
data:
  repairs: '{"entries":[{"machine":"web-7d9c-x2k4p","node":"web-7d9c-x2k4p","cause":"NotReady","state":"Running","message":"Waiting
    for the replacement","startTime":"2026-12-26T07:36:02Z","machineUID":"0b1f6c52-8e37-4d0a-9a61-3c7d2e5f4a10","nodeUID":"6a2d9e14-51bc-4f73-8d20-b9e4c1a7f305","owner":"MachineDeployment
    web","pool":"web","group":"pool web","givenUp":"2026-12-26T07:37:02Z","newestSibling":"2026-12-26T07:25:02Z","buried":true},{"machine":"control-plane-m5q8z","node":"control-plane-m5q8z","cause":"Requested","state":"Completed","startTime":"2026-12-26T06:55:02Z","machineUID":"d47e0a93-2c6f-4b18-a5d9-70f1e8b3c264","owner":"KubeadmControlPlane
    control-plane","group":"KubeadmControlPlane control-plane","controlPlane":true}],"outages":{"zone
    a":"2026-12-26T05:45:02Z","zone b":null}}'
kind: ConfigMap
metadata:
  name: shturval-update-repairs
  namespace: shturval-update-system
