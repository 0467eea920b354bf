groups:
  - name: fusewire
    rules:
      - alert: FusewireDown
        expr: up{job="fusewire"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      - alert: FusewireNotReady
        expr: fusewire_ready == 0
        # Stopping may take 11 minutes.
        for: 12m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} takes no work. Its /readyz says why."

      - alert: FusewireNoDaemonBehindProxy
        expr: haproxy_backend_active_servers{proxy="fusewire"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The proxy {{ $labels.instance }} has no daemon to send clients to."

      - alert: FusewireRestarting
        expr: changes(fusewire_start_time_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting. Look for a device fault in its log."

      # The other codes are the clients' own doing.
      - alert: FusewireInternalErrors
        expr: increase(fusewire_requests_failed_total{code="internal"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} failed requests through a fault of its own."

      - alert: FusewireRefusingWork
        expr: >-
          sum without (code)
            (rate(fusewire_requests_failed_total{code=~"resource_exhausted|deadline_exceeded"}[5m]))
          / rate(fusewire_requests_total[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of requests to {{ $labels.instance }} meet a limit or a deadline."

      - alert: FusewireDeviceMemoryFull
        expr: fusewire_device_used_bytes / fusewire_device_limit_bytes > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has under 10% of its device memory left."

      - alert: FusewireReloadFailed
        expr: fusewire_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} kept its old accounts or certificate. Its log says why."
