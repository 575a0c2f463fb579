//go:build !linux && !darwin && !windows

package proxy

import "errors"

func inspectProcess(int) (process, error) { return process{}, errors.ErrUnsupported }
