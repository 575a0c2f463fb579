apiVersion: v2
name: chainwatch
description: The roles of chainwatch, on your own NATS or Kafka and ClickHouse
version: 0.1.0
# For the sleep before a pod stops: the image has no shell.
kubeVersion: ">=1.30.0-0"
