package tally

import (
	"context"
	"maps"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
)

// ClusterScores asks for the sum of the gradient over each group of rows that share a cluster in all the
// given ways. There may be as many groups as rows, so it covers only one of several shares of them.
type ClusterScores struct {
	Coef          []float64
	Ways          []int
	Share, Shares int
}

// groups numbers from 1 the groups of the share that have weight in a part. Other rows get 0.
func (q ClusterScores) groups(p *Resident) (ofRow []int32, keys []uint64) {
	const radix = 1_000_003 // Above the limit on levels: a key is exact up to three ways, and a hash beyond.
	ofRow, numbers := make([]int32, len(p.Weight)), map[uint64]int32{}
	for i, w := range p.Weight {
		var key uint64
		for _, way := range q.Ways {
			key = key*radix + uint64(p.Labels.Clusters[way][i])
		}
		if w == 0 || q.Shares > 1 && int(mix(key)>>32)%q.Shares != q.Share {
			continue
		}
		if ofRow[i] = numbers[key]; ofRow[i] == 0 {
			keys = append(keys, key)
			ofRow[i], numbers[key] = int32(len(keys)), int32(len(keys))
		}
	}
	return ofRow, keys
}

// Answer implements [Question].
func (q ClusterScores) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	ofRow, keys := q.groups(p)
	slopes, err := p.ByRow(ctx, q.Coef, objective.Slope, 0)
	scores := linalg.New(p.Params.Size(), 1+len(keys))
	for k := 0; err == nil && k < len(slopes); k++ {
		own := scores.View(p.Params.First(k), 0, p.Params.First(k+1)-p.Params.First(k), scores.Cols)
		if k < p.Params.Outputs {
			err = p.X.AddByGroup(ctx, own, slopes[k], ofRow)
			continue
		}
		for i, group := range ofRow {
			*own.At(0, int(group)) += slopes[k][i]
		}
	}
	byGroup, a := scores.Transposed(), reduce.Sums{Groups: make(map[uint64][]float64, len(keys))}
	for k, key := range keys {
		a.Groups[key] = byGroup.Row(1 + k)
	}
	return a, err
}

// ClusterScores returns the answer, with a row for each of the given coefficients and a column for each group.
func (s *Set) ClusterScores(ctx context.Context, q ClusterScores, coefficients []int) (linalg.Matrix, error) {
	a, err := s.ask(ctx, q)
	scores := linalg.New(len(coefficients), len(a.Groups))
	for group, key := range slices.Sorted(maps.Keys(a.Groups)) {
		sums := a.Groups[key]
		for row, j := range coefficients {
			*scores.At(row, group) = sums[j]
		}
	}
	return scores, err
}
