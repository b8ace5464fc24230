// Package cost is the one model of what work takes, and every choice of method that rests on it. A wrong
// constant here costs time, and never accuracy.
//
// Times are nanoseconds of one core. "Measured" means rounded from the tables of docs/performance.md, whose machine
// that page names. "Judged" means set by hand, and checked only in that the race and docs/timings.md came out no worse.
package cost

import (
	"math"

	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
)

// A passRate prices a gradient: for each row and predictor, for each dense number read, for each of its products with
// a coefficient, and for each level or sparse entry and predictor.
type passRate struct{ row, number, product, indexed float64 }

var (
	goRate  = passRate{60, 1.5, 1, 16}           // Measured.
	xlaRate = passRate{12, 0.7, 0.3, 6}          // Measured.
	gpuRate = passRate{0.05, 0.006, 0.0001, 0.1} // From bare graphs on an H100, as a whole card, and not from fits.
)

const (
	xlaStart, gpuStart = 0.15e9, 1.5e9 // With the first graphs' compilation. Measured; the GPU's on bare graphs.
	xlaCall, gpuCall   = 40_000, 1e6   // For each pass, however small. The same.
	goCores, xlaCores  = 16, 8         // Judged: beyond so many, memory is the limit.
	gpuUpload          = 7             // Bytes. The best seen on an H100's host.

	gramFlops     = 40 // Measured. A row of p numbers takes p² of them.
	choleskyCubes = 90 // Measured, as the order cubed.

	spillByte    = 0.25 // Judged: a copy from the system's cache.
	decodeNumber = 20   // Judged: a cluster's workers read their files again in each pass.
)

// The sizes of a block of rows, in which Xᵀr should find in cache what Xβ has just loaded.
const (
	BlockNumbers    = 500_000 // Judged: they fit L3, and XLA's calls cost too much for fewer.
	BlockPredictors = 160_000 // Judged: a graph has several arrays of them, which then fit L3 too.
	GoBlockRows     = 4096    // Judged: the Go backend's intermediate results then fit L2.
)

// About how many passes a fit takes. Judged from the summaries of the race's fits.
const (
	NewtonPasses = 7
	LongPasses   = 30 // With several predictors, a lasso, refits or a first-order solver.
	PointPasses  = 2  // For each strength of a path.
)

// Rows are the size of a design, and how they are reached.
type Rows struct {
	Count      float64
	Dense      float64 // Numbers in a row.
	Indexed    float64 // Levels and sparse entries in a row.
	Predictors float64

	Fetch     float64 // The time to bring a row into memory in each pass; zero if it stays there.
	GramOnGPU bool
}

// FromSpill is [Rows.Fetch] for a row of so many numbers in a temporary file.
func FromSpill(numbers float64) float64 { return spillByte * 8 * (numbers + 2) }

// FromSource is the same for one that is decoded again.
func FromSource(numbers float64) float64 { return decodeNumber * numbers }

func (r Rows) pass(rate passRate) float64 {
	return r.Count * (r.Predictors*(rate.row+r.Indexed*rate.indexed) + r.Dense*max(rate.number, r.Predictors*rate.product) + r.Fetch)
}

func (r Rows) numbers() float64 { return r.Count * (r.Dense + r.Indexed) }

// AreCheapToScan reports whether a look at the rows' labels and eta costs far less than a pass.
func (r Rows) AreCheapToScan() bool { return r.Fetch == 0 }

// IsSmall reports whether a pass takes about a millisecond or less, so that a few more do not show.
func (r Rows) IsSmall() bool { return r.numbers()*r.Predictors < 1<<20 }

// IsModest reports whether one more pass does not.
func (r Rows) IsModest() bool { return r.numbers() < 1<<22 }

// A Job is a fit, as far as it is known before the data is read.
type Job struct {
	Rows
	Work
}

// Work is what a fit will do with its rows.
type Work struct {
	Passes   float64
	Lasso    bool
	Proximal bool // It takes the lasso's solver, as bounds and any path do too.
	Streams  bool // Each pass reads them anew.
}

func (j Job) passes() float64 {
	if j.Lasso { // It keeps at most as many columns as there are rows, and most passes see only those.
		return j.Passes * min(1, j.Count/max(1, j.Dense))
	}
	return j.Passes
}

// OnGo is the time of the whole job on the Go backend.
func (j Job) OnGo() float64 {
	return j.passes() * j.pass(goRate) / float64(min(parallel.Cores(), goCores))
}

// OnXLA is the same on XLA's CPU backend.
func (j Job) OnXLA() float64 {
	return xlaStart + j.passes()*j.pass(xlaRate)/float64(min(parallel.Cores(), xlaCores))
}

// GainsFromGPU reports whether a card would save a fifth of that. It is so many times slower than an H100 at float64
// and at reading its memory, and keeps so many bytes of rows.
func (j Job) GainsFromGPU(arithmetic, reading, capacity float64) bool {
	rate := passRate{gpuRate.row * max(reading, arithmetic), gpuRate.number * reading, gpuRate.product * arithmetic, gpuRate.indexed * reading}
	bytes := 8 * j.numbers()
	resent := max(0, bytes-capacity)
	return gpuStart+bytes/gpuUpload+j.passes()*(gpuCall+j.pass(rate)+resent/gpuUpload) < 0.8*j.OnXLA()
}

// A Hessian is the plan for one.
type Hessian struct {
	Rows     int     // About how many to sample; zero for all.
	Passes   float64 // Its cost. Zero says that it is best made during every pass.
	Prefetch bool    // It is cheap enough to make during a pass, on the guess that it will be wanted.
}

// Hessian plans one of so many coefficients in so many columns. Its ratios are judged.
func (r Rows) Hessian(coefficients, columns int, exact bool) Hessian {
	dense, size, pass := min(r.Dense, float64(columns)), float64(coefficients), r.Pass()
	pairs := r.Predictors * (r.Predictors + 1) / 2
	gather, indexed := 1.5*dense, r.Indexed*(dense+r.Indexed/2)
	perRow := pairs * (dense*dense/gramFlops + gather + indexed)
	if r.Predictors > 1 && r.Indexed == 0 {
		perRow = min(byPairs(size, dense, r.Predictors), byOneProduct(size, dense, r.Predictors))
	}
	if r.GramOnGPU && r.Predictors == 1 {
		perRow = pass / r.Count * (1 + dense/64)
	}
	// The excess falls by about coefficients/rows in each pass, so more rows soon stop paying.
	least, most := max(3*size, 4096), min(1000*size, pass/perRow, r.Count/6)
	rows, cheap := max(least, most), pass
	if !r.AreCheapToScan() { // Here a pass saved counts for more, and an exact Hessian can come with every one.
		rows, cheap = max(rows, pass/perRow/16), pass/3
	}
	plan := Hessian{Rows: int(rows)}
	if exact || rows > r.Count/3 || r.Count*perRow < cheap {
		rows, plan.Rows = r.Count, 0
	}
	curvatures := xlaRate.row * r.Count * r.Predictors * min(r.Predictors, 2)
	if plan.Passes = (rows*perRow + size*size*size/choleskyCubes + curvatures) / pass; r.AreCheapToScan() {
		return plan
	}
	plan.Prefetch = plan.Passes <= 2 && 8*size*size < memory.Negligible/4
	if plan.Prefetch && plan.Rows == 0 && plan.Passes < 0.5 {
		return Hessian{Prefetch: true}
	}
	plan.Passes++ // It takes a pass of its own.
	return plan
}

// byPairs is a row's time in a Hessian of so many coefficients and dense columns that takes a Gram matrix for each two predictors.
func byPairs(coefficients, columns, predictors float64) float64 {
	const gather, weight = 1.5, 4
	columns = min(columns, 2*coefficients/predictors)
	return predictors * (predictors + 1) / 2 * (columns*(columns/gramFlops+gather) + weight)
}

// byOneProduct is the same for one that takes them only for each predictor with itself.
func byOneProduct(coefficients, columns, predictors float64) float64 {
	return byPairs(coefficients, coefficients, 1) + predictors*byPairs(coefficients/predictors, columns, 1)
}

// PrefersOneProduct compares the two.
func PrefersOneProduct(coefficients, columns, predictors int) bool {
	size, width, count := float64(coefficients), float64(columns), float64(predictors)
	return byOneProduct(size, width, count) < byPairs(size, width, count)
}

// MostCoupled is the most predictors between which a Kronecker product takes each curvature. That costs their square for each row,
// and among more each is slight. Judged.
const MostCoupled = 48

// PrefersKronecker reports whether a Kronecker product should steer in place of the Hessian. If that is
// needed in the end anyway, only its size can tell against it. Judged.
func (h Hessian) PrefersKronecker(coefficients int, isNeeded, isRough bool) bool {
	return (h.Passes > 4 || isRough) && (!isNeeded || coefficients > 5000)
}

// PrefersDiagonal is the same for the diagonal. Judged.
func (h Hessian) PrefersDiagonal(coefficients int) bool {
	return h.Passes > 200 && coefficients > 1000 || coefficients > 6000
}

// PrefersProducts reports whether a proof by conjugate gradients, of about a dozen products, costs less than the Hessian.
func (r Rows) PrefersProducts(h Hessian) bool { return h.Passes > 12 && r.numbers() > 1<<20 }

// The orders past which a dense matrix is not made just to steer. Judged.
const (
	LargestWorkingSet = 4000 // A lasso's, or the columns of a Kronecker product.
	LargestForAStart  = 2000
	LargestOnGPU      = 1000 // For a sample's fit.
)

// LargestWorkingSetIn is a lasso's in so many bytes. It holds two matrices of it, with room to grow.
func LargestWorkingSetIn(room float64) int { return int(min(LargestWorkingSet, math.Sqrt(room/36))) }

// StartSample returns how many rows to fit first, for a start, and the fewest that would repay it. Judged.
func (r Rows) StartSample(coefficients int) (wanted, least int) {
	all := int(r.Count)
	plenty, sixteenth, scarce := max(300*coefficients, 8192), all/16, min(12*coefficients, all/8)
	wanted, least = min(plenty, max(sixteenth, scarce)), 12*coefficients
	if r.Indexed > 0 { // Rare levels need more.
		least = 100 * coefficients
	}
	if all < 50_000 && r.AreCheapToScan() {
		return 0, least
	}
	return wanted, least
}

// HessianLife is about how many of so many strengths one Hessian of a lasso serves, given the first over the last. A single
// fit counts for more than one, since it starts further off and ends nearer. Judged.
func HessianLife(strengths int, ratio float64) float64 {
	const least, drift = 2.5, 1.5 // A Hessian lasts while the logarithm of the strength changes by the drift.
	if strengths == 1 {
		return least
	}
	return max(least, float64(strengths)*min(0.5, drift/math.Log(ratio)))
}

const productsPerStrength = 12 // Where the columns are nearly independent. Judged.

// WithHessian is the cost of so many strengths, in products, given that of making a Hessian and of an iteration on it.
func WithHessian(making, using, life float64) float64 { return making + life*productsPerStrength*using }

// WithProducts is the same with none, when a recent step took so many iterations.
func WithProducts(life float64, spent int) float64 {
	return life * max(productsPerStrength, 2*float64(spent))
}

// MatrixIteration is the cost of an iteration on a Hessian of so many coefficients, in products that take so long. It
// has a product and a solve, and a share of the updates. Judged.
func MatrixIteration(coefficients int, product float64) float64 {
	const cached = 600 // Beyond about so many, it comes from memory.
	order := float64(coefficients)
	return (1 + order/cached) * order * order / product
}

// Pass is the time of one on XLA's CPU backend.
func (r Rows) Pass() float64 { return r.pass(xlaRate) + xlaCall }

// IsWide reports whether a lasso that leaps to a weak penalty would let in far more coefficients than will stay. Judged.
func (r Rows) IsWide(coefficients int) bool {
	return coefficients > min(256, int(r.Count)/4) && int(r.Count) < 100*coefficients
}

// Columns are some that a lasso multiplies on the host.
type Columns struct {
	Rows
	Dense, Indexed float64 // How many of them are of each kind,
	Entries        float64 // and how many entries the indexed ones have.
}

// Product is the time of X·v and then Xᵀ·r. Judged.
func (c Columns) Product() float64 {
	const call, row, number, entry, column = 20_000, 2, 0.6, 1.6, 30
	return call + c.Count*(row+c.Dense*number) + c.Entries*entry + (c.Dense+c.Indexed)*column
}

// Hessian is that of making XᵀWX and its factor. Judged.
func (c Columns) Hessian() float64 {
	const gather, scan, pair, entry = 1.5, 6, 2, 6
	order, own := c.Dense+c.Indexed, c.Entries/c.Count
	perRow := c.Dense * (c.Dense/gramFlops + gather)
	if c.Indexed > 0 {
		perRow += scan*c.Rows.Indexed + pair*own*(own+c.Dense)
	}
	return c.Count*perRow + order*order*(entry+order/choleskyCubes)
}

// Crowding is how many times more products a lasso takes when its coefficients are not few beside the rows. The least
// singular value of random columns falls in that way.
func Crowding(coefficients, rows int) float64 {
	return 1 / (1 - math.Sqrt(min(0.8, float64(coefficients)/float64(rows))))
}
