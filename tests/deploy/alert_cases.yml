# For `promtool test rules`. In each case the instance "bad" must alert, and "good" must not.
rule_files: [../../deploy/alerts.yml]

tests:
  - name: a daemon is down, but not for one missed scrape or another job's target
    interval: 1m
    input_series:
      - {series: 'up{job="fusewire", instance="bad"}', values: 1 0 0}
      - {series: 'up{job="fusewire", instance="good"}', values: 1 1 0}
      - {series: 'up{job="other", instance="good"}', values: 0 0 0}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{alertname="FusewireDown", instance="bad"}', value: 1}]

  - name: a daemon stays unready for longer than a stop may take
    interval: 1m
    input_series:
      - {series: 'fusewire_ready{instance="bad"}', values: 0x12}
      - {series: 'fusewire_ready{instance="good"}', values: 1 0x11}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples: [{labels: '{alertname="FusewireNotReady", instance="bad"}', value: 1}]

  - name: the proxy has lost its last daemon
    interval: 1m
    input_series:
      - {series: 'haproxy_backend_active_servers{proxy="fusewire", instance="bad"}', values: 1 0 0}
      - {series: 'haproxy_backend_active_servers{proxy="fusewire", instance="good"}', values: 2 1 1}
      - {series: 'haproxy_backend_active_servers{proxy="other", instance="good"}', values: 0 0 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: [{labels: '{alertname="FusewireNoDaemonBehindProxy", instance="bad"}', value: 1}]

  - name: a daemon restarts three times
    interval: 1m
    input_series:
      - {series: 'fusewire_start_time_seconds{instance="bad"}', values: 0 50 110 170}
      - {series: 'fusewire_start_time_seconds{instance="good"}', values: 0 50 110 110}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="FusewireRestarting", instance="bad"}', value: 1}]

  - name: one internal error counts, and clients' mistakes do not
    interval: 1m
    input_series:
      - {series: 'fusewire_requests_failed_total{code="internal", instance="bad"}', values: 0 0 1}
      - {series: 'fusewire_requests_failed_total{code="internal", instance="good"}', values: 4 4 4}
      - series: 'fusewire_requests_failed_total{code="not_found", instance="good"}'
        values: 0 9 99
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: [{labels: '{alertname="FusewireInternalErrors", instance="bad"}', value: 1}]

  - name: limits and deadlines add up to 6% of requests, against 4%
    interval: 1m
    input_series:
      - {series: 'fusewire_requests_total{instance="bad"}', values: 0+100x15}
      - series: 'fusewire_requests_failed_total{code="resource_exhausted", instance="bad"}'
        values: 0+3x15
      - series: 'fusewire_requests_failed_total{code="deadline_exceeded", instance="bad"}'
        values: 0+3x15
      - {series: 'fusewire_requests_total{instance="good"}', values: 0+100x15}
      - series: 'fusewire_requests_failed_total{code="resource_exhausted", instance="good"}'
        values: 0+4x15
      - series: 'fusewire_requests_failed_total{code="cancelled", instance="good"}'
        values: 0+50x15
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FusewireRefusingWork", instance="bad"}', value: 1}]

  - name: device memory stays nearly full
    interval: 1m
    input_series:
      - {series: 'fusewire_device_limit_bytes{instance="bad"}', values: 100x15}
      - {series: 'fusewire_device_used_bytes{instance="bad"}', values: 91x15}
      - {series: 'fusewire_device_limit_bytes{instance="good"}', values: 100x15}
      - {series: 'fusewire_device_used_bytes{instance="good"}', values: 99x6 89 99x7}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FusewireDeviceMemoryFull", instance="bad"}', value: 1}]

  - name: a reload fails and is not put right
    interval: 1m
    input_series:
      - {series: 'fusewire_reload_failed{instance="bad"}', values: 0 1 1}
      - {series: 'fusewire_reload_failed{instance="good"}', values: 0 1 0}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: [{labels: '{alertname="FusewireReloadFailed", instance="bad"}', value: 1}]
