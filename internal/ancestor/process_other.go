//go:build !linux && !darwin && !windows

package ancestor

import "errors"

func inspectProcess(int) (process, error) { return process{}, errors.ErrUnsupported }
