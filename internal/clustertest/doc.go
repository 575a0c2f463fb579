// Package clustertest holds the tests and benchmarks that run chainwatch as real
// processes on a real broker and ClickHouse. docs/delivery.md lists their commands.
package clustertest
