# Alert rules for the metrics of `loti-tool health --metrics`.
groups:
  - name: loti
    rules:
      - alert: LotiIncident
        expr: loti_incidents_open > 0
        annotations:
          summary: "{{ $labels.cause }} at {{ $labels.name }} ({{ $labels.address }})"
      - alert: LotiCannotTell
        expr: loti_doubts > 0
        for: 5m
        annotations:
          summary: The capture does not show enough to call the network healthy
      - alert: LotiClockDrifts
        expr: abs(loti_node_clock_offset_seconds) > 1
        for: 5m
        annotations:
          summary: "The clock of {{ $labels.name }} is off by {{ $value }} s"
      - alert: LotiQueriesFail
        expr: >
          sum(rate(loti_discoveries_total{outcome=~"unanswered|bad-answer"}[15m]))
          > 0.1 * sum(rate(loti_discoveries_total[15m]))
        for: 15m
        annotations:
          summary: More than a tenth of all queries fail
      - alert: LotiUnwatched
        expr: absent(loti_node_last_tick_timestamp_seconds)
        for: 2m
        annotations:
          summary: No node is being watched
