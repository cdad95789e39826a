# A rule file for Prometheus, and the spec of the chart's PrometheusRule.
groups:
  - name: shturval-update
    rules:
      - alert: ShturvalUpdaterDown
        expr: absent(shturval_update_version_info)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No updater leads, or it is not scraped. Nothing is updated or repaired without one.
          description: "Run: kubectl -n shturval-update-system get pods"
      - alert: ShturvalUpdateFailed
        expr: max without (instance, pod) (shturval_update_phase{phase="Failed"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: An update has failed halfway. It goes on once the cause is fixed.
          description: "Run: stm update status"
      - alert: ShturvalUpdateBlocked
        expr: max without (instance, pod) (shturval_update_phase{phase="Blocked"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: An update cannot start or go on.
          description: "Run: stm update status"
      - alert: ShturvalChannelFailing
        # In an air-gapped network, it is usual that the newest release has not been transferred yet.
        expr: max without (instance, pod, condition, reason) (shturval_update_condition{kind="ShturvalUpdateChannel", condition!="Ready", reason!="ReleaseMissing"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The channel cannot be read, or its releases cannot be used.
          description: "Run: stm update list"
      - alert: ShturvalChannelStale
        expr: max without (instance, pod) (shturval_update_channel_overdue) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The channel is no longer polled.
          description: "Run: kubectl -n shturval-update-system logs deployment/shturval-update"
      - alert: ShturvalObjectStalled
        expr: max without (instance, pod) (shturval_update_condition{kind=~"ShturvalNodePool|ShturvalUpdateSchedule", condition="Stalled"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} needs a person: {{ $labels.reason }}."
          description: "Run: kubectl -n shturval-update-system describe {{ $labels.kind }} {{ $labels.name }}"
      - alert: ShturvalDrainBlocked
        expr: max without (instance, pod) (shturval_update_blocked_drains) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A drain has passed its timeout, and its node stays cordoned.
          description: "Run: kubectl -n shturval-update-system describe shturvalnodeoperations"
      - alert: ShturvalRepairFailed
        expr: max without (instance, pod) (shturval_update_repairs{state="Failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A repair has failed, and its pool lacks the node.
          description: "Run: kubectl -n shturval-update-system describe shturvalupdate"
      - alert: ShturvalRepairsHeld
        expr: max without (instance, pod) (shturval_update_held_repairs{reason=~"TooManyUnhealthy|RepairLimitReached|ReplacementsFailing|QuorumAtRisk"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Unhealthy nodes are not repaired: {{ $labels.reason }}."
          description: "Run: stm diagnose"
      - alert: ShturvalNodesLate
        expr: max without (instance, pod) (shturval_update_late_nodes) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: Nodes have been behind the installed release for a day.
          description: "Run: stm update status"
      - alert: ShturvalHealthCheckFailed
        # The checks run every 15 minutes, so this takes two runs.
        expr: max without (instance, pod) (shturval_update_health_check_failed)
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "The health check {{ $labels.check }} has found a problem."
          description: "Run: stm diagnose"
