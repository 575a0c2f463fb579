package incident

import "github.com/chainwatch/chainwatch/internal/coverage/gaps"

// Machine returns the id of the machine that the incident is about. It is empty for an incident that has sessions behind it.
func (i *Incident) Machine() string { return gaps.Machine(i.Lead()) }
