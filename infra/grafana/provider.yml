apiVersion: 1
providers:
  - name: Callstream
    type: file
    options:
      path: /etc/grafana/dashboards
