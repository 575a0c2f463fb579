package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// role is one part of the system. `up` runs all of them and `serve` those it is given.
type role struct {
	name    string
	summary string
	// build wires the role and mounts its routes. It returns the role's loop, or nil if it has none.
	build func(ctx context.Context, p *process) (loop, error)
}

// loop works until ctx ends, then drains and returns nil. An error stops the process.
type loop = func(ctx context.Context) error

// allRoles lists the roles in the order that data flows through them.
func allRoles() []role {
	return slices.Concat(workerRoles(), oncallRoles())
}

func roleNames() (names []string) {
	for _, r := range allRoles() {
		names = append(names, r.name)
	}
	return names
}

func rolesNamed(names []string) ([]role, error) {
	names = strings.Split(strings.Join(names, ","), ",")
	for _, name := range names {
		if !slices.Contains(roleNames(), name) {
			return nil, fmt.Errorf("name one or more of the roles %s; %q is not one", strings.Join(roleNames(), ", "), name)
		}
	}
	return slices.DeleteFunc(allRoles(), func(r role) bool { return !slices.Contains(names, r.name) }), nil
}
