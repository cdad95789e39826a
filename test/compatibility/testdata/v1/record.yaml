apiVersion: v1
data:
  currentVersion: 2.14.1
  progress: '{"route":[{"version":"2.15.0","kubernetes":"1.34.3","digest":"sha256:ae1c409badca127066cfa4386c6a6ada305e3a5f389459caf592840a95bb716a"}],"asked":"2.14.1","scheduled":{"version":"2.15.0","schedule":"daily","startTime":"2026-12-26T07:44:32Z","update":"c92b433a-af21-4b6a-ab81-d78f63038d08"},"cancelled":["2.14.2"],"stages":[{"name":"Updater","state":"Completed","message":"Updater
    2.15.0 is running","startTime":"2026-12-26T07:44:32Z","completionTime":"2026-12-26T07:44:40Z"},{"name":"RemoveServices","state":"Skipped","message":"Nothing
    to remove; legacy-logs is excluded","startTime":"2026-12-26T07:44:40Z","completionTime":"2026-12-26T07:44:40Z"},{"name":"NodeConfig","state":"Completed","message":"Updated
    shturval-node-config","startTime":"2026-12-26T07:44:40Z","completionTime":"2026-12-26T07:44:42Z"},{"name":"Kubernetes","state":"Running","message":"Draining
    node worker-1: pod default/database-b747564cb-k4wfk cannot be evicted: The disruption
    budget database needs 1 healthy pods and has 1 currently (and 1 more)","startTime":"2026-12-26T07:44:42Z"},{"name":"Services","state":"NotStarted"}],"nodes":{"total":3,"updated":1},"kubernetes":"1.34.3","prepared":true,"preparedUpTo":"2026-12-26T07:42:57Z","nodeRelease":{"version":"2.14.1","kubernetes":"1.33.4","digest":"sha256:28b19a7d1b919f4750e2ea3c9972a4b4a42444a9de63d6f928a11c322576e128"},"snapshots":[{"node":"control-plane-1","path":"/var/lib/shturval-update/etcd-snapshots/etcd-20261226T074443Z-before-v1.34.3.db","size":8067,"sha256":"070dc0b86d2020dc06c34819552156a91e4aed8c4e9813f283149a65897b34c1","revision":1082,"time":"2026-12-26T07:44:43Z"}],"history":[{"version":"2.15.0","kubernetes":"1.34.3","digest":"sha256:ae1c409badca127066cfa4386c6a6ada305e3a5f389459caf592840a95bb716a","from":"2.14.1","result":"Unfinished","startTime":"2026-12-26T07:44:32Z"},{"version":"2.14.1","kubernetes":"1.33.4","digest":"sha256:28b19a7d1b919f4750e2ea3c9972a4b4a42444a9de63d6f928a11c322576e128","from":"2.14.0","result":"Completed","startTime":"2026-12-26T07:43:58Z","endTime":"2026-12-26T07:44:15Z"}]}'
kind: ConfigMap
metadata:
  name: shturval-update-record
  namespace: shturval-update-system
