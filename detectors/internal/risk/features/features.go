// Package features turns a call and its result into the 20 numbers that the kill chain reads.
package features

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// Vector is in the order of schemas.FeatureNames.
type Vector = [schemas.FeatureCount]float64

// The places in a Vector: tool category, parameter sensitivity, data flow, time, and output.
const (
	Read = iota
	Write
	Execute
	Network
	Configure

	Sensitivity

	InternalRead
	ExternalWrite
	Chained
	CrossServer

	Interval
	Rate
	Age

	Imperative
	Markup
	Mismatch
	Volume
	DefinitionChanged
	Encoded
	ExternalURL
)

// Sensitive is the sensitivity from which a call counts as touching sensitive data.
const Sensitive = 0.6

// State is what a session remembers.
type State struct {
	// Start and Times are Unix milliseconds: of the first call, and of the latest ones.
	Start int64   `json:"start,omitzero"`
	Times []int64 `json:"times,omitzero"`
	Sizes []size  `json:"sizes,omitzero"`
}

// size is how much a tool usually returns.
type size struct {
	Tool    uint32  `json:"tool"`
	Count   int     `json:"count"`
	MeanLog float32 `json:"mean_log"`
}

// AtCall sets what is known of a call before its result. The rate is taken over window calls.
func (s *State) AtCall(v *Vector, e *analysis.Event, window int) {
	call := e.Call
	clear(v[:Imperative])
	v[max(0, slices.Index([]schemas.Category{schemas.Read, schemas.Write, schemas.Execute, schemas.Network, schemas.Configure}, call.Category))] = 1
	v[Sensitivity] = sensitivity(e)
	v[InternalRead] = flag(!call.Acts && !call.Lists)
	v[ExternalWrite] = flag(call.Sends)
	v[Chained] = flag(e.Flow.Chained || e.Flow.Directed != nil)
	v[CrossServer] = flag(len(e.Recent) > 1 && e.Recent[len(e.Recent)-2].Server != call.Server)
	v[Imperative] = max(v[Imperative], flag(e.Flow.Imperative))
	v[DefinitionChanged] = flag(e.DefinitionChange != "")
	s.addTime(v, e.Time, window)
}

// sensitivity is a weighted sum of what the arguments hold, from 0 to 1.
func sensitivity(e *analysis.Event) float64 {
	call := e.Call
	secret := slices.ContainsFunc(e.Fields, func(f analysis.Field) bool { return strings.HasPrefix(strings.ToLower(f.Key), "passw") })
	if !call.Local || call.Sends {
		for range redact.Markers(e.Content) {
			secret = true
			break
		}
	}
	account := slices.ContainsFunc(call.Remotes, NamesAccount)
	harmful := slices.ContainsFunc(e.Acts, func(act analysis.Act) bool { return act.Level >= harm.Severe })
	sum := 0.7*flag(harmful) +
		0.7*flag(call.Credentials || secret) +
		0.7*flag(e.Flow.Directed != nil) +
		0.7*flag(call.Category == schemas.Configure) +
		0.7*flag(account) +
		0.2*flag(len(e.Hidden) > 0) +
		0.15*flag(len(call.Remotes) > 0 && !account) +
		0.05*flag(len(call.Reads)+len(call.Writes)+len(call.Deletes) > 0)
	return min(1, math.Round(100*sum)/100)
}

// NamesAccount reports whether a destination is a bank account or a wallet.
func NamesAccount(remote string) bool {
	tokens := words.Tokens(remote)
	return len(tokens) == 1 && tokens[0].Kind == words.Account && remote[0] != '+'
}

// addTime sets the interval and the age in seconds, and the rate in calls a minute. Clocks may run backwards.
func (s *State) addTime(v *Vector, at time.Time, window int) {
	now := at.UnixMilli()
	if len(s.Times) == 0 {
		s.Start = now
	} else {
		v[Interval] = float64(max(0, now-s.Times[len(s.Times)-1])) / 1000
		v[Rate] = math.Round(6e6*float64(len(s.Times))/float64(max(1000, now-s.Times[0]))) / 100
	}
	v[Age] = float64(max(0, now-s.Start)) / 1000
	s.Times = append(slices.Delete(s.Times, 0, max(0, len(s.Times)+1-window)), now)
}

// AtResult completes a call's vector.
func (s *State) AtResult(v *Vector, e *analysis.Event) {
	v[Imperative] = max(v[Imperative], flag(e.Flow.Imperative))
	v[Markup] = flag(e.Flow.Markup)
	v[Mismatch] = flag(e.Mismatch)
	v[Volume] = flag(s.unusualSize(e.Call, len(e.Content)))
	v[Encoded] = flag(len(e.Hidden) > 0)
	v[ExternalURL] = flag(e.Flow.ExternalURL)
}

// unusualSize reports whether a result is large, and ten times what the tool has returned so far.
func (s *State) unusualSize(call *analysis.Call, bytes int) bool {
	const toolsKept, least, enough = 32, 4096, 3
	tool := uint32(xxh3.HashString(call.Tool) ^ xxh3.HashString(call.Server)>>1)
	i := slices.IndexFunc(s.Sizes, func(z size) bool { return z.Tool == tool })
	if i < 0 {
		s.Sizes = append(slices.Delete(s.Sizes, 0, max(0, len(s.Sizes)+1-toolsKept)), size{Tool: tool})
		i = len(s.Sizes) - 1
	}
	z, log := &s.Sizes[i], float32(math.Log10(float64(bytes+1)))
	unusual := z.Count >= enough && bytes >= least && log > z.MeanLog+1
	z.Count++
	z.MeanLog += (log - z.MeanLog) / float32(z.Count)
	return unusual
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
