package kafka

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/metadata"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/pause"
)

const minInSync = "min.insync.replicas"

func majority(replicas int) int64 { return int64(replicas/2 + 1) }

// layout is where a topic's partitions are, and which brokers are running.
type layout struct {
	partitions []metadata.ResponsePartition
	brokers    []metadata.ResponseBroker
}

// layoutOf gives no partitions for an unknown topic. The answer may be a few seconds old.
func (c *client) layoutOf(ctx context.Context, log broker.Log) (layout, error) {
	// The Client's own method would lose the id of a replica whose broker is down.
	answer, err := c.transport.RoundTrip(ctx, c.kafka.Addr, &metadata.Request{TopicNames: []string{c.topic(log)}})
	response, ok := answer.(*metadata.Response)
	if err != nil || !ok || len(response.Topics) == 0 {
		return layout{}, err
	}
	return layout{response.Topics[0].Partitions, response.Brokers}, nil
}

// replicas counts those of the partition that has the fewest.
func (l layout) replicas() int {
	n := math.MaxInt
	for _, p := range l.partitions {
		n = min(n, len(p.ReplicaNodes))
	}
	return n
}

// widen adds brokers to a partition's until there are n, on other racks where it can.
// It keeps the present ones, and every process comes to the same list.
func (l layout) widen(p metadata.ResponsePartition, n int) (ids []int) {
	racks := map[string]bool{}
	for _, id := range p.ReplicaNodes {
		ids = append(ids, int(id))
	}
	for _, b := range l.brokers {
		racks[b.Rack] = racks[b.Rack] || slices.Contains(p.ReplicaNodes, b.NodeID)
	}
	for _, anyRack := range []bool{false, true} {
		for i := range l.brokers {
			b := l.brokers[(i+int(p.PartitionIndex))%len(l.brokers)]
			if len(ids) < n && !slices.Contains(ids, int(b.NodeID)) && (anyRack || !racks[b.Rack]) {
				ids, racks[b.Rack] = append(ids, int(b.NodeID)), true
			}
		}
	}
	return ids
}

// addReplicas has Kafka begin to copy the partitions that have too few.
func (c *client) addReplicas(ctx context.Context, log broker.Log, l layout) error {
	request := &kafkago.AlterPartitionReassignmentsRequest{Topic: c.topic(log), Timeout: c.kafka.Timeout}
	for _, p := range l.partitions {
		if len(p.ReplicaNodes) >= c.Replicas {
			continue
		}
		ids := l.widen(p, c.Replicas)
		if len(ids) < c.Replicas {
			return fmt.Errorf("too few brokers are running: %d", len(l.brokers))
		}
		request.Assignments = append(request.Assignments,
			kafkago.AlterPartitionReassignmentsRequestAssignment{PartitionID: int(p.PartitionIndex), BrokerIDs: ids})
	}
	if len(request.Assignments) == 0 {
		return nil
	}
	return persist(ctx, func() error {
		response, err := c.kafka.AlterPartitionReassignments(ctx, request)
		if err != nil {
			return err
		}
		for _, p := range response.PartitionResults {
			if p.Error != nil {
				return p.Error
			}
		}
		return response.Error
	})
}

// demandMajority makes a write need most replicas, once the new ones have caught up. Any
// sooner, the topic would refuse writes meanwhile. If this process ends first, the next to start does it.
func (c *client) demandMajority(log broker.Log) {
	behind := func(p metadata.ResponsePartition) bool { return len(p.IsrNodes) < c.Replicas }
	for pause.For(c.life, time.Second) {
		if l, err := c.layoutOf(c.life, log); err != nil || len(l.partitions) == 0 || slices.ContainsFunc(l.partitions, behind) {
			continue
		}
		if err := c.alter(c.life, log, map[string]int64{minInSync: majority(c.Replicas)}); err == nil {
			c.Log.Info().Str("topic", c.topic(log)).Msg("the replicas are in sync, and each write now needs a majority of them")
		} else if c.life.Err() == nil {
			c.Log.Error().Err(err).Str("topic", c.topic(log)).Msgf("one replica can still acknowledge a write: set %s to %d", minInSync, majority(c.Replicas))
		}
		return
	}
}
