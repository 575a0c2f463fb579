package bus

// Spans holds what collectors have taken over OTLP, until the group SpanSorters has put it in order and made it events.
// It has one partition, because a span often arrives before the one that names its session.
const Spans Topic = "spans" + singleSuffix

// SpanSorters is the group of the collectors.
const SpanSorters = "collectors"
