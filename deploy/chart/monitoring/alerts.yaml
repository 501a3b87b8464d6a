# Prometheus alert rules. docs/monitoring.md says what to do about each.
groups:
  - name: plimsoll-backend
    rules:
      - alert: PlimsollBackendDown
        expr: absent(plimsoll_controller_connected)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Plimsoll backend answers, so no nodes are added or removed.
      - alert: PlimsollSeveralBackends
        expr: count by (cluster, namespace) (plimsoll_controller_connected) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one Plimsoll backend runs for one cluster.
      - alert: PlimsollControllerDisconnected
        expr: plimsoll_controller_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller is connected to the backend, so no nodes are added or removed.
      - alert: PlimsollPlanStale
        expr: plimsoll_plan_age_seconds > 60 and plimsoll_controller_connected == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The plan rests on a view of the cluster that is {{ $value | humanizeDuration }} old.
      - alert: PlimsollPodsBlocked
        expr: plimsoll_waiting_pods{prospect="blocked"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No node group can take {{ $value }} waiting pods.
      - alert: PlimsollNodesLate
        expr: plimsoll_group_nodes{state="upcoming"} > 0 and ignoring (state) delta(plimsoll_group_nodes{state="ready"}[20m]) <= 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} has had nodes on order for 20 minutes and has not grown.
      - alert: PlimsollGroupAtMaximum
        expr: plimsoll_group_size{bound="target"} >= ignoring (bound) plimsoll_group_size{bound="max"} > ignoring (bound) plimsoll_group_size{bound="min"}
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Group {{ $labels.group }} is at its maximum of {{ $value }} nodes.
      - alert: PlimsollGroupBackedOff
        expr: avg_over_time(plimsoll_group_backed_off[15m]) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} keeps failing to deliver nodes.
      - alert: PlimsollGroupUnreadable
        expr: plimsoll_group_readable == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} cannot be read, and is left alone.
      - alert: PlimsollProviderFailing
        expr: |
          sum without (result) (rate(plimsoll_provider_calls_total{result!="ok"}[10m]))
            / sum without (result) (rate(plimsoll_provider_calls_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The provider fails {{ $value | humanizePercentage }} of {{ $labels.method }} calls.
      - alert: PlimsollDrainsFailing
        expr: increase(plimsoll_actions_total{action="drain", result=~"failed|vetoed"}[1h]) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Drains keep ending as {{ $labels.result }}.
      - alert: PlimsollFileInvalid
        expr: plimsoll_file_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The backend's {{ $labels.file }} file is invalid. `plimsoll status` names the mistake.
      - alert: PlimsollCertificateExpiring
        expr: plimsoll_certificate_expiry_timestamp_seconds - time() < 14 * 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The backend's certificate expires within two weeks.
  - name: plimsoll-controller
    rules:
      - alert: PlimsollNoLeader
        expr: absent(plimsoll_controller_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Plimsoll controller leads, so no nodes change and no scaler is kept.
