package infer

import (
	"context"
	"math"
	"math/bits"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/tally"
)

// clustered follows Cameron, Gelbach and Miller (2011): by inclusion and exclusion, it adds the
// covariance of each odd set of ways, crossed, and subtracts that of each even one. U is a root of the
// inverse information.
func (f *Fit) clustered(ctx context.Context, u linalg.Matrix) (Root, error) {
	size, sets := len(f.Free), uint(1)<<len(f.summary.Clusters)
	root := Root{Subtracted: size * min(1, len(f.summary.Clusters)-1)}
	root.Matrix = linalg.New(size, size+root.Subtracted)
	for side := range root.Cols / max(size, 1) {
		meat := linalg.New(size, size)
		for set := uint(1); set < sets; set++ {
			if bits.OnesCount(set)%2 != side {
				if err := f.addClusterMeat(ctx, meat, set); err != nil {
					return Root{}, err
				}
			}
		}
		part, err := sandwich(ctx, u, meat)
		if err != nil {
			return Root{}, err
		}
		root.View(0, side*size, size, size).Add(part)
	}
	return scaled(root, 1/(f.Total*f.Total)), nil
}

// addClusterMeat adds the squares of the scores of the G groups of a set of ways, times G/(G-1).
func (f *Fit) addClusterMeat(ctx context.Context, meat linalg.Matrix, set uint) error {
	q, most := tally.ClusterScores{Coef: f.at()}, 1.0
	for way, cluster := range f.summary.Clusters {
		if set>>way&1 == 1 {
			q.Ways, most = append(q.Ways, way), most*float64(cluster.Count)
		}
	}
	const copies, perGroup = 3, 100 // The bytes are for a map's entry.
	room := min(f.Room(), memory.Available()/4, 2e9)
	q.Shares = int(math.Ceil(min(most, float64(f.summary.Rows.Used)) * (copies*8*float64(f.Size()) + perGroup) / max(room, memory.Negligible)))
	squares, groups := linalg.New(meat.Rows, meat.Cols), 0.0
	for q.Share = range q.Shares {
		scores, err := f.ClusterScores(ctx, q, f.Free)
		if err != nil {
			return err
		}
		if groups += float64(scores.Cols); scores.Cols == 0 {
			continue
		}
		square, err := linalg.Product(ctx, scores, scores)
		if err != nil {
			return err
		}
		squares.Add(square)
	}
	linalg.Axpy(meat.Data, groups/(groups-1), squares.Data)
	return nil
}
