# Shared by every chainwatch container of docker-compose.yml, which adds the addresses and passwords.
# docs/configuration.md lists the keys. A value may refer to any variable in .env.
server:
  listen: ":8470"

bus:
  user: chainwatch

clickhouse:
  event_days: 30
  alert_days: 365

notify:
  console_url: ${env:CONSOLE_URL}
  # Routes go here. See docs/notifications.md.
