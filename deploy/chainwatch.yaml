# Shared by every chainwatch container of docker-compose.yml, which adds the addresses and passwords.
# docs/configuration.md lists the keys. Notification routes go here too.
server:
  listen: ":8470"

bus:
  user: chainwatch

clickhouse:
  event_days: 30
  alert_days: 365
