# Prometheus alerts for bloomgate. Name this file under rule_files.
groups:
  - name: bloomgate
    rules:
      - alert: BloomgateRegistrySaturated
        expr: bloomgate_registry_estimated_error_rate > 1.5 * bloomgate_registry_error_rate
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The filter of {{ $labels.registry }} lets too many checks through to the database."
          remedy: "It should have been rebuilt by now. Look in the log for a lack of memory."

      - alert: BloomgateRegistryLagging
        expr: bloomgate_registry_lag_seconds > 10 and ignoring (state) bloomgate_registry_state{state="ready"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The change log of {{ $labels.registry }} is read too slowly, and checks wait for it."
          remedy: "Look for locks or load on the database."

      - alert: BloomgateRegistryBypassed
        expr: bloomgate_registry_state{state="bypassed"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Every check of {{ $labels.registry }} goes to the database."
          remedy: "The reason is in /v1/registries."

      - alert: BloomgateRegistryUnreachable
        expr: bloomgate_registry_state{state="unreachable"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Checks of {{ $labels.registry }} get 503."
          remedy: "The reason is in /v1/registries."

      - alert: BloomgateOverloaded
        expr: rate(bloomgate_refusals_total{limit!="read_rate"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Requests are turned away by the limit on {{ $labels.limit }}."
          remedy: "Raise it under [server], or add a replica."
