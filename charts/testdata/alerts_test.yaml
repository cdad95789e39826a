# For "promtool test rules". Each alert is silent just before its time, and ignores the series that resemble its own.
rule_files: [rendered.yaml]
evaluation_interval: 1m
tests:
  - name: no updater
    interval: 1m
    input_series:
      - {series: 'shturval_update_version_info{pod="old"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: ShturvalUpdaterDown, eval_time: 24m}
      - alertname: ShturvalUpdaterDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No updater leads, or it is not scraped. Nothing is updated or repaired without one.", description: "Run: kubectl -n shturval-update-system get pods"}
  - name: everything is wrong in one cluster, and nothing in another
    interval: 1m
    input_series:
      - {series: 'shturval_update_phase{phase="Failed",cluster="a",pod="old"}', values: 1x4 stale}
      - {series: 'shturval_update_phase{phase="Failed",cluster="a",pod="new"}', values: _x5 1x20}
      - {series: 'shturval_update_phase{phase="Failed",cluster="b"}', values: 0x20}
      - {series: 'shturval_update_phase{phase="Blocked",cluster="a"}', values: 1x70}
      - {series: 'shturval_update_phase{phase="Blocked",cluster="b"}', values: 0x70}
      - {series: 'shturval_update_phase{phase="UpdatePaused",cluster="b"}', values: 1x70}
      - {series: 'shturval_update_condition{kind="ShturvalUpdateChannel",condition="Reconciling",reason="RegistryUnreachable",cluster="a"}', values: 1x29 stale}
      - {series: 'shturval_update_condition{kind="ShturvalUpdateChannel",condition="Stalled",reason="TLSFailed",cluster="a"}', values: _x30 1x40}
      - {series: 'shturval_update_condition{kind="ShturvalUpdateChannel",condition="Stalled",reason="ReleaseMissing",cluster="b"}', values: 1x70}
      - {series: 'shturval_update_condition{kind="ShturvalUpdateChannel",condition="Ready",reason="UpToDate",cluster="c"}', values: 1x70}
      - {series: 'shturval_update_condition{kind="ShturvalNodePool",name="web",condition="Stalled",reason="PoolsOverlap",cluster="a"}', values: 1x20}
      - {series: 'shturval_update_condition{kind="ShturvalNodePool",name="web",condition="Reconciling",reason="Cycling",cluster="b"}', values: 1x20}
      - {series: 'shturval_update_channel_overdue{cluster="a"}', values: 1x20}
      - {series: 'shturval_update_channel_overdue{cluster="b"}', values: 0x20}
      - {series: 'shturval_update_blocked_drains{cluster="a"}', values: 2x20}
      - {series: 'shturval_update_blocked_drains{cluster="b"}', values: 0x20}
      - {series: 'shturval_update_repairs{state="Failed",cluster="a"}', values: 1x20}
      - {series: 'shturval_update_repairs{state="Failed",cluster="b"}', values: 0x20}
      - {series: 'shturval_update_repairs{state="Completed",cluster="b"}', values: 3x20}
      - {series: 'shturval_update_held_repairs{reason="TooManyUnhealthy",cluster="a"}', values: 9x20}
      - {series: 'shturval_update_held_repairs{reason="RepairQueued",cluster="b"}', values: 1x20}
      - {series: 'shturval_update_late_nodes{cluster="a"}', values: 1x1440}
      - {series: 'shturval_update_late_nodes{cluster="b"}', values: 0x1440}
      - {series: 'shturval_update_health_check_failed{check="Certificates",cluster="a"}', values: 1x30}
      - {series: 'shturval_update_health_check_failed{check="Nodes",cluster="b"}', values: 1x14 stale}
    alert_rule_test:
      - {alertname: ShturvalUpdateFailed, eval_time: 9m}
      - alertname: ShturvalUpdateFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: a, phase: Failed}
            exp_annotations: {summary: "An update has failed halfway. It goes on once the cause is fixed.", description: "Run: stm update status"}
      - {alertname: ShturvalUpdateBlocked, eval_time: 59m}
      - alertname: ShturvalUpdateBlocked
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a, phase: Blocked}
            exp_annotations: {summary: "An update cannot start or go on.", description: "Run: stm update status"}
      - {alertname: ShturvalChannelFailing, eval_time: 59m}
      - alertname: ShturvalChannelFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a, kind: ShturvalUpdateChannel}
            exp_annotations: {summary: "The channel cannot be read, or its releases cannot be used.", description: "Run: stm update list"}
      - {alertname: ShturvalChannelStale, eval_time: 14m}
      - alertname: ShturvalChannelStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a}
            exp_annotations: {summary: "The channel is no longer polled.", description: "Run: kubectl -n shturval-update-system logs deployment/shturval-update"}
      - {alertname: ShturvalObjectStalled, eval_time: 14m}
      - alertname: ShturvalObjectStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a, kind: ShturvalNodePool, name: web, condition: Stalled, reason: PoolsOverlap}
            exp_annotations: {summary: "ShturvalNodePool web needs a person: PoolsOverlap.", description: "Run: kubectl -n shturval-update-system describe ShturvalNodePool web"}
      - {alertname: ShturvalDrainBlocked, eval_time: 4m}
      - alertname: ShturvalDrainBlocked
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a}
            exp_annotations: {summary: "A drain has passed its timeout, and its node stays cordoned.", description: "Run: kubectl -n shturval-update-system describe shturvalnodeoperations"}
      - {alertname: ShturvalRepairFailed, eval_time: 4m}
      - alertname: ShturvalRepairFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a, state: Failed}
            exp_annotations: {summary: "A repair has failed, and its pool lacks the node.", description: "Run: kubectl -n shturval-update-system describe shturvalupdate"}
      - {alertname: ShturvalRepairsHeld, eval_time: 14m}
      - alertname: ShturvalRepairsHeld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: a, reason: TooManyUnhealthy}
            exp_annotations: {summary: "Unhealthy nodes are not repaired: TooManyUnhealthy.", description: "Run: stm diagnose"}
      - {alertname: ShturvalNodesLate, eval_time: 1439m}
      - alertname: ShturvalNodesLate
        eval_time: 1440m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a}
            exp_annotations: {summary: "Nodes have been behind the installed release for a day.", description: "Run: stm update status"}
      - {alertname: ShturvalHealthCheckFailed, eval_time: 19m}
      - alertname: ShturvalHealthCheckFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: a, check: Certificates}
            exp_annotations: {summary: "The health check Certificates has found a problem.", description: "Run: stm diagnose"}
