//go:build !linux

package memory

import "math"

func free() float64 { return math.Inf(1) }

// PreferHugePages does nothing outside Linux.
func PreferHugePages[T any]([]T) {}
