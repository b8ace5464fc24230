package design

import (
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
)

// putShifted stores src less a shift. A value that is not finite is stored as zero, and its index is passed to gap.
func putShifted(dst, src []float64, shift float64, gap func(i int)) Stats {
	stats := shiftInto(dst, src, shift)
	if stats.Squares <= math.MaxFloat64 {
		return stats
	}
	for i, v := range src {
		if !linalg.IsFinite(v) {
			dst[i] = 0
			gap(i)
		}
	}
	return shiftInto(dst, dst[:len(src)], 0)
}

func shiftInto(dst, src []float64, shift float64) Stats {
	var even, odd, largest float64
	dst = dst[:len(src)]
	for i := 1; i < len(src); i += 2 {
		a, b := src[i-1]-shift, src[i]-shift
		dst[i-1], dst[i] = a, b
		a, b = a*a, b*b
		even, odd = even+a, odd+b
		if a > largest || b > largest {
			largest = max(a, b)
		}
	}
	if last := len(src) - 1; last%2 == 0 {
		dst[last] = src[last] - shift
		even, largest = even+dst[last]*dst[last], max(largest, dst[last]*dst[last])
	}
	return Stats{Squares: even + odd, LargestSquare: largest}
}

// middle is the median of a few of the values. Any value near the middle keeps the Gram matrix
// well conditioned; a median also ignores outliers, and leaves a rare flag's zeros exact.
func middle(values []float64) float64 {
	var room [31]float64
	few := room[:0]
	for i := 0; i < len(values); i += len(values)/len(room) + 1 {
		if v := values[i]; linalg.IsFinite(v) {
			few = append(few, v)
		}
	}
	if len(few) == 0 {
		return 0
	}
	slices.Sort(few)
	return few[len(few)/2]
}

// IsIndicator reports whether values that are stored less a shift are 0 or 1 wherever there is weight.
func IsIndicator(values, weights []float64, shift float64) bool {
	for i, value := range values {
		if (value+shift)*(value-(1-shift)) != 0 && weights[i] > 0 {
			return false
		}
	}
	return true
}
