package tally

import (
	"encoding/gob"

	"github.com/glmx/glmx/internal/reduce"
)

// A Question is about rows that are ready to fit. All its answers are [reduce.Sums].
type Question = reduce.Question[*Resident]

func init() {
	for _, value := range []any{
		totals{}, pass{}, slopeSquares{}, Gram{}, moments{}, gramTimes{}, hessianTimes{}, Dual{}, etaChange{},
		ClusterScores{}, Indicators{}, Sketch{}, deviance{}, Pearson{}, LogDensity{},
		edge{}, movement{}, ranges{}, viewed{}, Constant{}, Augmented{}, Conditional{},
	} {
		gob.Register(value)
	}
}

// NeedsX is false if the labels are enough to answer.
func NeedsX(q Question) bool {
	switch q := q.(type) {
	case totals:
		return false
	case LogDensity:
		return q.Coef != nil
	case viewed:
		switch q.View.(type) {
		case Constant:
			return false
		case Conditional:
			return NeedsX(q.Question)
		}
	}
	return true
}

// IsLarge reports whether the answer is a matrix of so many megabytes that few should be made at once.
func IsLarge(q Question) bool {
	const order = 360
	switch q := q.(type) {
	case viewed:
		return IsLarge(q.Question)
	case Gram:
		return len(q.Set) > order
	case slopeSquares:
		return q.Outputs > order
	case ClusterScores:
		return true
	}
	return false
}
