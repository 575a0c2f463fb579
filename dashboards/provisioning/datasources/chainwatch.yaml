# Grafana fills the variables from its environment. The user must be one that can only read.
apiVersion: 1
datasources:
  - name: chainwatch
    uid: chainwatch
    type: grafana-clickhouse-datasource
    editable: false
    jsonData:
      host: $CLICKHOUSE_HOST
      port: $CLICKHOUSE_PORT
      protocol: native
      username: $CLICKHOUSE_READER
      defaultDatabase: chainwatch
    secureJsonData:
      password: $CLICKHOUSE_READER_PASSWORD
