# Values for the chart. docs/kubernetes.md makes the Secrets that they name.
image:
  repository: registry.example/chainwatch
  tag: v1.0.0

config:
  bus:
    url: nats://nats.example:4222
    user: chainwatch
    password: ${env:BUS_PASSWORD}
  notify:
    routes:
      - {name: chat, sink: slack, url: "${env:SLACK_WEBHOOK_URL}"}

clickhouseDSN: {name: chainwatch, key: dsn}
secretEnv:
  BUS_PASSWORD: {name: chainwatch, key: bus-password}
  SLACK_WEBHOOK_URL: {name: chainwatch, key: slack-url}

ingress:
  host: chainwatch.example
  tlsSecret: chainwatch-tls
