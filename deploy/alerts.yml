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

      - alert: BloomgateFiltersNearlyOutOfMemory
        expr: bloomgate_store_memory_bytes > 0.8 * bloomgate_store_memory_limit_bytes
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The named filters are near their memory limit, past which none can be created or grow."
          remedy: "Remove some, or raise memory_limit under [filters]."

      - alert: BloomgateDiskFailing
        expr: bloomgate_store_writes_failing + bloomgate_store_snapshots_failing > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The named filters cannot be written to the disk."
          remedy: "The cause is in the log. Make room or replace the disk, and restart."

      - alert: BloomgateBlocklistStale
        expr: bloomgate_blocklist_state{state=~"stale|unavailable"} == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The sources of {{ $labels.blocklist }} cannot be read."
          remedy: "The reason is in /v1/blocklists."

      - alert: BloomgateOverloaded
        expr: rate(bloomgate_refusals_total{limit!="read_rate"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Requests are turned away by the limit on {{ $labels.limit }}."
          remedy: "Raise it under [server], or add a replica."
