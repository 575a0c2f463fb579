# chainwatch on one host, with each role in its own container. See docs/operations.md.
#
#   deploy/passwords.sh          once: writes .env
#   docker compose up -d --build
name: chainwatch

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-chainwatch: &chainwatch
  <<: *service
  build: .
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 40s
  volumes:
    - &config ./deploy/chainwatch.yaml:/etc/chainwatch.yaml:ro
  # For ${env:NAME} in the config. The passwords that a role has no use for are emptied below.
  env_file: [{path: .env, required: false}]
  environment: &bus
    GRAFANA_PASSWORD: ""
    CLICKHOUSE_READER_PASSWORD: ""
    CLICKHOUSE_PASSWORD: ""
    CONSOLE_URL: ${CONSOLE_URL:-http://${COLLECTOR_ADDRESS:-127.0.0.1:8470}}
    CHAINWATCH_CONFIG: /etc/chainwatch.yaml
    CHAINWATCH_BUS_URL: ${BUS_URL:-nats://nats:4222}
    CHAINWATCH_BUS_PASSWORD: ${BUS_PASSWORD:?run deploy/passwords.sh}
  # Not on ClickHouse: detection and alerting do not wait for it.
  depends_on:
    nats: {condition: service_healthy}
    kafka: {condition: service_healthy, required: false}
  healthcheck:
    test: [CMD, chainwatch, status, --probe]
    <<: &often {interval: 5s, timeout: 10s, retries: 6, start_period: 60s}

x-with-clickhouse: &with-clickhouse
  <<: *bus
  CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?run deploy/passwords.sh}
  CHAINWATCH_CLICKHOUSE_DSN: clickhouse://chainwatch:${CLICKHOUSE_PASSWORD:?run deploy/passwords.sh}@clickhouse:9000/chainwatch

services:
  collector:
    <<: *chainwatch
    command: [serve, collector, console]
    environment: *with-clickhouse
    ports: ["${COLLECTOR_ADDRESS:-127.0.0.1:8470}:8470"]
    volumes: [*config, "collector:/data"]

  worker:
    <<: *chainwatch
    command: [serve, worker]
    deploy: {replicas: 2}

  fleet:
    <<: *chainwatch
    command: [serve, fleet]
    environment: *with-clickhouse

  store:
    <<: *chainwatch
    command: [serve, store]
    environment: *with-clickhouse

  notifier:
    <<: *chainwatch
    command: [serve, incidents, notifier]
    # For a route with a file.
    volumes: [*config, "findings:/var/log/chainwatch"]

  # Idle until deploy/chainwatch.yaml names a model. See docs/judge.md.
  judge:
    <<: *chainwatch
    command: [serve, judge]

  simulator:
    <<: *chainwatch
    profiles: [simulator]
    command: [simulate, --sessions, "0", --rate, "100", --server, "http://collector:8470"]
    # It sends with the admin token in the collector's volume.
    env_file: []
    environment: {}
    volumes: ["collector:/data:ro"]
    depends_on:
      collector: {condition: service_healthy}
    healthcheck: {disable: true}

  nats:
    <<: *service
    image: nats:2.15.3-alpine
    command: [--config, /etc/nats/chainwatch.conf]
    environment:
      # The inner quotes keep NATS from reading a password of digits as a number.
      BUS_PASSWORD: '"${BUS_PASSWORD:?run deploy/passwords.sh}"'
    volumes: ["./deploy/nats.conf:/etc/nats/chainwatch.conf:ro", "nats:/data"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
      <<: *often

  # Used with BUS_URL=kafka://kafka:9092 and COMPOSE_PROFILES=kafka in .env.
  kafka:
    <<: *service
    profiles: [kafka]
    image: apache/kafka:4.3.1
    entrypoint: [sh, -c]
    command:
      - >-
        /opt/kafka/bin/kafka-storage.sh format --ignore-formatted -t Y2hhaW53YXRjaC1rYWZrYQ -c /etc/kafka.properties &&
        exec /opt/kafka/bin/kafka-server-start.sh /etc/kafka.properties
    environment:
      BUS_PASSWORD: ${BUS_PASSWORD:?run deploy/passwords.sh}
    volumes: ["./deploy/kafka.properties:/etc/kafka.properties:ro", "kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9092"]
      <<: *often

  clickhouse:
    <<: *service
    image: clickhouse/clickhouse-server:26.3
    environment:
      # Naming a user removes the user `default`, which has no password.
      CLICKHOUSE_USER: chainwatch
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?run deploy/passwords.sh}
      CLICKHOUSE_READER_PASSWORD: ${CLICKHOUSE_READER_PASSWORD:?run deploy/passwords.sh}
    ulimits: {nofile: 262144}
    volumes:
      - ./deploy/clickhouse/logs.xml:/etc/clickhouse-server/config.d/logs.xml:ro
      - ./deploy/clickhouse/grafana.xml:/etc/clickhouse-server/users.d/grafana.xml:ro
      - clickhouse:/var/lib/clickhouse
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8123/ping"]
      <<: *often

  grafana:
    <<: *service
    image: grafana/grafana:13.2.3
    ports: ["${GRAFANA_ADDRESS:-127.0.0.1:3000}:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/passwords.sh}
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      # For the provisioned data source.
      CLICKHOUSE_HOST: clickhouse
      CLICKHOUSE_PORT: "9000"
      CLICKHOUSE_READER: grafana
      CLICKHOUSE_READER_PASSWORD: ${CLICKHOUSE_READER_PASSWORD:?run deploy/passwords.sh}
    volumes:
      - ./dashboards/provisioning:/etc/grafana/provisioning:ro
      - ./dashboards/json:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      clickhouse: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      <<: *often

volumes:
  collector:
  findings:
  nats:
  kafka:
  clickhouse:
  grafana:
