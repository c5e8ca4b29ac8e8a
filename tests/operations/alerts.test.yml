rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'bloomgate_registry_error_rate{registry="full"}', values: 0.01x40 }
      - { series: 'bloomgate_registry_estimated_error_rate{registry="full"}', values: 0.02x40 }
      - { series: 'bloomgate_registry_error_rate{registry="well"}', values: 0.01x40 }
      - { series: 'bloomgate_registry_estimated_error_rate{registry="well"}', values: 0.01x40 }
      - { series: 'bloomgate_registry_lag_seconds{registry="well"}', values: 1x40 }
      - { series: 'bloomgate_registry_state{registry="well",state="ready"}', values: 1x40 }
      - { series: 'bloomgate_registry_state{registry="well",state="bypassed"}', values: 0x40 }
      - { series: 'bloomgate_registry_lag_seconds{registry="slow"}', values: 20x40 }
      - { series: 'bloomgate_registry_state{registry="slow",state="ready"}', values: 1x40 }
      - { series: 'bloomgate_registry_state{registry="around",state="bypassed"}', values: 1x40 }
      - { series: 'bloomgate_registry_lag_seconds{registry="down"}', values: 0+60x40 }
      - { series: 'bloomgate_registry_state{registry="down",state="ready"}', values: 0x40 }
      - { series: 'bloomgate_registry_state{registry="down",state="unreachable"}', values: 1x40 }
      - { series: 'bloomgate_refusals_total{limit="connections"}', values: 0+5x40 }
      - { series: 'bloomgate_refusals_total{limit="read_rate"}', values: 0+5x40 }
      - { series: bloomgate_store_memory_bytes, values: 90x40 }
      - { series: bloomgate_store_memory_limit_bytes, values: 100x40 }
      - { series: bloomgate_store_writes_failing, values: 0x40 }
      - { series: bloomgate_store_snapshots_failing, values: 1x40 }
      - { series: 'bloomgate_blocklist_state{blocklist="old",state="stale"}', values: 1x40 }
    promql_expr_test:
      - expr: count without (alertstate, severity, state) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="BloomgateRegistrySaturated",registry="full"}', value: 1 }
          - { labels: '{alertname="BloomgateRegistryLagging",registry="slow"}', value: 1 }
          - { labels: '{alertname="BloomgateRegistryBypassed",registry="around"}', value: 1 }
          - { labels: '{alertname="BloomgateRegistryUnreachable",registry="down"}', value: 1 }
          - { labels: '{alertname="BloomgateOverloaded",limit="connections"}', value: 1 }
          - { labels: '{alertname="BloomgateFiltersNearlyOutOfMemory"}', value: 1 }
          - { labels: '{alertname="BloomgateDiskFailing"}', value: 1 }
          - { labels: '{alertname="BloomgateBlocklistStale",blocklist="old"}', value: 1 }
