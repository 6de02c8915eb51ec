# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# For `promtool test rules`. Each alert has a process that sets it off, and others that nearly do.
rule_files: [../../../packaging/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'kgc_failed_allocations_total{service="shop",pid="1"}', values: 0x20 67x40 }
      - { series: 'kgc_failed_allocations_total{service="shop",pid="2"}', values: _x40 3x20 }
      - { series: 'kgc_failed_allocations_total{service="shop",pid="3"}', values: 0x60 }
    alert_rule_test:
      - { alertname: KgcAllocationsFailing, eval_time: 20m }
      - alertname: KgcAllocationsFailing
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: critical, service: shop, pid: 1 }
            exp_annotations:
              summary: shop (process 1) is out of memory
              description: "'kgcctl retainers 1' shows what fills its heap."
      - { alertname: KgcAllocationsFailing, eval_time: 35m }
    promql_expr_test:
      - expr: count by (pid) (ALERTS{alertstate="firing"})
        eval_time: 41m
        exp_samples: [{ labels: '{pid="2"}', value: 1 }]
      - { expr: ALERTS, eval_time: 55m }

  - interval: 1m
    input_series:
      - { series: 'kgc_old_bytes{pid="1"}', values: 85x30 }
      - { series: 'kgc_young_bytes{pid="1"}', values: 10x30 }
      - { series: 'kgc_limit_bytes{pid="1"}', values: 100x30 }
      - { series: 'kgc_old_bytes{pid="roomy"}', values: 85x30 }
      - { series: 'kgc_young_bytes{pid="roomy"}', values: 0x30 }
      - { series: 'kgc_limit_bytes{pid="roomy"}', values: 100x30 }
      - { series: 'kgc_old_bytes{pid="unlimited"}', values: 85x30 }
      - { series: 'kgc_young_bytes{pid="unlimited"}', values: 10x30 }
      - { series: 'kgc_limit_bytes{pid="unlimited"}', values: 0x30 }

      - { series: 'kgc_pauses_by_cause_total{pid="2",cause="no-memory"}', values: 0+10x30 }
      - { series: 'kgc_pauses_by_cause_total{pid="once",cause="no-memory"}', values: 0x18 2x12 }
      - { series: 'kgc_pauses_by_cause_total{pid="busy",cause="nursery-full"}', values: 0+99x30 }

      - { series: 'kgc_stopped_seconds_sum{pid="3"}', values: 0+20x30 }
      - { series: 'kgc_stopped_seconds_sum{pid="busy"}', values: 0+10x30 }

      - { series: 'kgc_stopped_seconds{pid="4",quantile="0.99"}', values: 0.3x30 }
      - { series: 'kgc_stopped_seconds_count{pid="4"}', values: 0+5x30 }
      - { series: 'kgc_stopped_seconds{pid="idle",quantile="0.99"}', values: 0.3x30 }
      - { series: 'kgc_stopped_seconds_count{pid="idle"}', values: 5x30 }
      - { series: 'kgc_stopped_seconds{pid="busy",quantile="0.99"}', values: 0.05x30 }
      - { series: 'kgc_stopped_seconds_count{pid="busy"}', values: 0+99x30 }

      - { series: 'kgc_writes_tracked{pid="5"}', values: 0x30 }
      - { series: 'kgc_writes_tracked{pid="busy"}', values: 1x30 }

      - { series: 'kgc_starved{pid="8"}', values: 0x10 1x20 }
      - { series: 'kgc_starved{pid="once"}', values: 0x19 1 0x10 }

      - { series: 'kgc_hidden_processes{instance="6"}', values: 40x30 }
      - { series: 'kgc_hidden_processes{instance="root"}', values: 0x30 }

      - { series: 'up{job="kgc",instance="7"}', values: 0x30 }
      - { series: 'up{job="kgc",instance="root"}', values: 1x30 }
      - { series: 'up{job="node",instance="other"}', values: 0x30 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 4m }
      - expr: count by (alertname, pid, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="KgcHeapNearLimit",pid="1"}', value: 1 }
          - { labels: '{alertname="KgcCollectingForMemory",pid="2"}', value: 1 }
          - { labels: '{alertname="KgcOftenStopped",pid="3"}', value: 1 }
          - { labels: '{alertname="KgcLongStops",pid="4"}', value: 1 }
          - { labels: '{alertname="KgcWritesUntracked",pid="5"}', value: 1 }
          - { labels: '{alertname="KgcExporterBlind",instance="6"}', value: 1 }
          - { labels: '{alertname="KgcExporterDown",instance="7"}', value: 1 }
          - { labels: '{alertname="KgcOutgrowingItsCgroup",pid="8"}', value: 1 }
