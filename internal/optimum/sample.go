package optimum

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
)

// A sample lists rows in order, each with the inverse of its chance of being drawn.
type sample []drawn

type drawn struct {
	row       int
	inflation float64
}

// apply returns the inflated weights of the sample's rows, and zero for the others.
func (s sample) apply(weights []float64) []float64 {
	inflated := make([]float64, len(weights))
	for _, d := range s {
		inflated[d.row] = weights[d.row] * d.inflation
	}
	return inflated
}

const neighbours = 16

// luck is a fixed random number in [0, 1) for each row, by SplitMix64's mixer. A few neighbours
// share one, since they come from memory together.
func luck(row int) float64 {
	z := uint64(row/neighbours+1) * 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return float64(int64((z^z>>31)>>11)) / (1 << 53)
}

// draw samples about so many rows, in proportion to their importance and their rarity. A rare row
// is drawn even when its importance has faded, since it may be all that a column has.
// With rows zero the result is nil, which stands for all.
func (p *Problem) draw(ctx context.Context, importance []float64, rows int) (_ sample, err error) {
	if rows == 0 {
		return nil, nil
	}
	if !p.shared.haveRarity {
		if p.shared.rarity, err = p.X.Rarity(ctx); err != nil {
			return nil, err
		}
		p.shared.haveRarity = true
	}
	total := 0.0
	for _, v := range importance {
		total += v
	}
	rate, floor, rarity := float64(rows)/total, 0.1*float64(rows)/float64(len(importance)), p.shared.rarity
	parts := make([]sample, parallel.Cores())
	err = parallel.For(ctx, len(parts), func(_, k int) {
		from, to := k*len(importance)/len(parts), (k+1)*len(importance)/len(parts)
		part, threshold := make(sample, 0, 3*rows/(2*len(parts))), luck(from)
		for i := from; i < to; i++ {
			if i%neighbours == 0 {
				threshold = luck(i)
			}
			chance := floor + rate*importance[i]
			if rarity != nil {
				chance *= rarity[i]
			}
			if chance > threshold && importance[i] > 0 {
				part = append(part, drawn{i, 1 / min(chance, 1)})
			}
		}
		parts[k] = part
	})
	all := sample{}
	for _, part := range parts {
		all = append(all, part...)
	}
	return all, err
}

// plainGram returns the Gram matrix under the rows' own weights, from about so many of them, or from all.
func (p *Problem) plainGram(ctx context.Context, columns []int, rows int) (linalg.Matrix, error) {
	if rows > p.X.Rows/3 {
		rows = 0
	}
	if p.GramOnDevice() {
		return p.deviceGram(ctx, nil, columns, rows > 0)
	}
	inflation, err := p.draw(ctx, p.Weight, rows)
	if err != nil {
		return linalg.Matrix{}, err
	}
	return p.gram(ctx, p.Weight, inflation, columns)
}

func (p *Problem) thinned(ctx context.Context) (_ *objective.Objective, err error) {
	if p.shared.thinned == nil {
		p.shared.thinned, err = p.Thinned(ctx)
	} else if p.shared.thinned.Theta() != p.Theta() {
		err = p.shared.thinned.SetTheta(ctx, p.Theta())
	}
	return p.shared.thinned, err
}

// subsample returns the problem on a few of the rows, and a function that frees it. The problem
// is nil where a sample would not pay.
func (p *Problem) subsample(ctx context.Context) (_ *Problem, free func(), err error) {
	size := len(p.Free)
	rows := min(max(300*size, 8192), max(p.X.Rows/16, min(12*size, p.X.Rows/8)))
	if p.X.Rows < 50_000 || size <= p.Outputs || rows < 12*size || p.X.Shape.Ragged || p.X.Shape.Width > 0 && rows < 100*size {
		return nil, nil, nil
	}
	if p.X.Backend.Remote() {
		// A thinned objective has no values by row, so its Curvature must come whole from the device.
		columns := p.columnsOf(p.Free)
		if !p.GramOnDevice() || len(columns) > 1000 || !p.isRectangular(columns) {
			return nil, nil, nil
		}
		thinned, err := p.thinned(ctx)
		if err != nil || !(thinned.Total > 0) {
			return nil, nil, err
		}
		return p.roughOn(thinned), func() {}, nil
	}
	chosen, err := p.draw(ctx, p.balancedWeights(), rows)
	if err != nil || len(chosen) == 0 {
		return nil, nil, err
	}
	taken, data := make([]int, len(chosen)), objective.Rows{Y: make([]float64, len(chosen)), Weight: make([]float64, len(chosen))}
	for k, d := range chosen {
		taken[k], data.Y[k], data.Weight[k] = d.row, p.Y[d.row], p.Weight[d.row]*d.inflation
		if p.Offset != nil {
			data.Offset = append(data.Offset, p.Offset[d.row])
		}
	}
	x, err := p.X.Take(ctx, taken)
	if err != nil {
		return nil, nil, err
	}
	o, err := p.OnRows(ctx, x, data)
	if err != nil {
		x.Free()
		return nil, nil, err
	}
	return p.roughOn(o), func() { o.Free(); x.Free() }, nil
}

func (p *Problem) roughOn(o *objective.Objective) *Problem {
	q := p.On(o)
	q.rough = true
	return q
}

// balancedWeights raises the weights of rare classes, and of rare events among zeros, since those
// rows say the most.
func (p *Problem) balancedWeights() []float64 {
	totals := make([]float64, max(2, p.Outputs))
	stratum := func(y float64) int {
		if p.Outputs > 1 {
			return int(y)
		}
		return int(min(math.Float64bits(y), 1)) // Zero or not, without a branch that would be mispredicted.
	}
	const stride = 13 // The shares only steer a sample, so some of the rows will do.
	for i := 0; i < len(p.Weight); i += stride {
		totals[stratum(p.Y[i])] += stride * p.Weight[i]
	}
	even := p.Total / float64(len(totals))
	if slices.Min(totals) > even/2 {
		return p.Weight
	}
	for k := range totals {
		totals[k] = 1 + even/max(totals[k], stride*p.Total/float64(len(p.Weight)))
	}
	balanced := make([]float64, len(p.Weight))
	for i, w := range p.Weight {
		balanced[i] = w * totals[stratum(p.Y[i])]
	}
	return balanced
}
