# Scrapes the daemons and the proxy of haproxy.cfg. The alerts rely on the jobs' names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: fusewire
    static_configs:
      - targets: ["127.0.0.1:9470", "127.0.0.1:9471"]
  - job_name: haproxy
    static_configs:
      - targets: ["127.0.0.1:8405"]
