# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Prometheus rules for the figures of `kgcctl metrics`, scraped as the job "kgc".
groups:
  - name: kgc
    rules:
      # A new process can fail before its first scrape, and its counter is then never seen to rise.
      - alert: KgcAllocationsFailing
        expr: |
          increase(kgc_failed_allocations_total[10m]) > 0
            or (kgc_failed_allocations_total > 0 unless kgc_failed_allocations_total offset 10m)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.service }} (process {{ $labels.pid }}) is out of memory"
          description: "'kgcctl retainers {{ $labels.pid }}' shows what fills its heap."

      - alert: KgcHeapNearLimit
        expr: (kgc_old_bytes + kgc_young_bytes) / (kgc_limit_bytes > 0) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} (process {{ $labels.pid }}) is near its heap's limit"
          description: "It uses {{ $value | humanizePercentage }}. Look for a leak, or raise max_heap."

      - alert: KgcOutgrowingItsCgroup
        expr: kgc_starved == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.service }} (process {{ $labels.pid }}) may soon be killed for memory"
          description: "Its live data does not fit. 'kgcctl stat {{ $labels.pid }}' names the limit."

      - alert: KgcCollectingForMemory
        expr: increase(kgc_pauses_by_cause_total{cause="no-memory"}[5m]) > 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} (process {{ $labels.pid }}) keeps running out of room"
          description: "Each time, an allocation waits for a full pause. Give the heap more memory."

      - alert: KgcOftenStopped
        expr: rate(kgc_stopped_seconds_sum[5m]) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} (process {{ $labels.pid }}) is often stopped"
          description: "For {{ $value | humanizePercentage }} of the time. 'kgcctl stat {{ $labels.pid }}' gives the causes."

      # The quantiles of an idle program stay as they were.
      - alert: KgcLongStops
        expr: |
          kgc_stopped_seconds{quantile="0.99"} > 0.1
            and ignoring (quantile) increase(kgc_stopped_seconds_count[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} (process {{ $labels.pid }}) has long stops"
          description: "'kgcctl watch {{ $labels.pid }} --past 1h --phases' shows where the time went."

      - alert: KgcWritesUntracked
        expr: kgc_writes_tracked == 0
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "Every pause of {{ $labels.service }} (process {{ $labels.pid }}) is full"
          description: "Its KGC_LOG says why. With the module, writes are always tracked."

      - alert: KgcExporterBlind
        expr: kgc_hidden_processes > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The exporter on {{ $labels.instance }} may be missing heaps"
          description: "It may not see every process. Run it as kgc-metrics.service does."

      - alert: KgcExporterDown
        expr: up{job="kgc"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The exporter on {{ $labels.instance }} does not answer"
          description: "See 'journalctl -u kgc-metrics'."
