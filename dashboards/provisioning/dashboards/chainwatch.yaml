apiVersion: 1
providers:
  - name: chainwatch
    folder: chainwatch
    type: file
    allowUiUpdates: false
    options:
      path: /etc/grafana/dashboards
