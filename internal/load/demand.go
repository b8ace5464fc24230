package load

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// The bytes that the parts of a model take, as measured in the peak resident memory of the command.
const (
	levelBytes  = 150  // In the maps that code, count and order levels, besides two copies of the text.
	solverBytes = 290  // For each coefficient, with the shortest history of L-BFGS.
	resultBytes = 700  // For each coefficient, as it is summarized, saved and printed,
	nameCopies  = 8    // besides so many copies of its name.
	columnBytes = 1000 // In the header, the formula and the plan.
)

// A demand is the memory that a fit takes however few rows it holds at a time. It grows during the scan,
// as levels are found, and again once the classes are known.
type demand struct {
	coefficients float64
	fitting      float64 // Bytes, beside the rows.
	result       float64 // Bytes, once they are gone.
}

func (s *store) demand() demand {
	outputs := float64(s.outputs)
	columns, names := s.plan.Size(s.inHand.Columns)
	if columns += float64(s.sparseColumns); columns > term.MaxColumns { // No memory would help, and encoding says so.
		columns = 0
	}
	leastHeight := 16                                  // XLA's step; the Go backend's is 8.
	if s.sparseColumns > 0 && s.inHand.Sparse == nil { // Encoding has cut the blocks by their entries.
		leastHeight = s.height
	}
	d := demand{coefficients: outputs * columns, result: outputs * (columns*resultBytes + nameCopies*names)}
	d.fitting = d.coefficients*(solverBytes+s.gradientBytes()) + float64(leastHeight)*s.workspaceBytes() + s.headerBytes()
	for _, column := range s.inHand.Kept {
		d.fitting += float64(levelBytes*len(column.Levels) + 2*column.LevelBytes)
	}
	return d
}

// countSparseColumns counts the indices that occur.
func countSparseColumns(chunks []table.SparseRows) (count int) {
	var seen []uint64
	for _, chunk := range chunks {
		for _, j := range chunk.Index {
			if word := int(j >> 6); word >= len(seen) {
				seen = append(seen, make([]uint64, word+1-len(seen))...)
			}
			seen[j>>6] |= 1 << (j & 63)
		}
	}
	for _, word := range seen {
		count += bits.OnesCount64(word)
	}
	return count
}

// headerBytes is what a wide table takes: its plan, its index, and the longer pieces in which text is then read.
func (s *store) headerBytes() float64 {
	const perColumn, longestPiece, copies = 1024, 16 << 20, 2 // A piece is held as text and as numbers.
	piece := min(perColumn*len(s.plan.Header.Columns), longestPiece)
	return s.plan.Header.Held + float64(columnBytes*len(s.plan.Header.Columns)+copies*piece*parallel.Cores())
}

// gradientBytes is what a pass through one window takes for each coefficient: the packed coefficients and
// the sums, and for each worker a block's gradient, its parts and their total.
func (s *store) gradientBytes() float64 { return 8 * float64(4+5*s.on.Workers) }

// workspaceBytes is what the graphs of one pass take for each row of a block's height.
func (s *store) workspaceBytes() float64 {
	return objective.WorkspaceBytes(s.on.Backend, s.outputs, float64(s.plan.Indexed)+s.plan.Header.Sparse)
}

// rowBytes is the memory that a row takes: X, the kept columns, its labels and the solver's vectors.
func (s *store) rowBytes() float64 {
	vectors := 24 + 40*float64(s.outputs)
	if !s.canStream() { // Folds, held-out rows and residuals have vectors of their own.
		vectors *= 2
	}
	const entryBytes = 12 // A sparse row's entries are held twice: as they were read, and in the blocks.
	return 8*float64(s.plan.Places+1+len(s.inHand.Kept)) + entryBytes*(float64(s.plan.Indexed)+2*s.plan.Header.Sparse) + vectors
}

// chunkRowBytes is what a row of a chunk takes: a few columns as they are decoded, the kept ones twice, and
// perhaps a new level, before the levels can be counted.
func (s *store) chunkRowBytes() float64 {
	bytes := 16 * (parallel.Cores() + len(s.inHand.Kept))
	if slices.ContainsFunc(s.plan.Query.Columns, func(r table.Request) bool { return r.Text }) {
		bytes += levelBytes
	}
	return float64(bytes)
}

// reserve takes what the model needs so far out of the budget, or refuses a model that would not fit.
// Read is the share of the rows that it is known from.
func (s *store) reserve(read float64) error {
	d := s.demand()
	s.budget.reserved, s.budget.rowBytes = d.fitting, s.rowBytes()
	needed := s.budget.roomFor(d)
	if needed <= max(s.budget.room, leastRoom) {
		return nil
	}
	remedy := s.remedy(needed / read)
	if read < 1 {
		remedy += " if the other rows add levels as fast"
	}
	if s.spec.Memory > 0 && s.on.Kind != backend.Go {
		remedy += ", save " + words.Bytes(s.budget.overhead-overheadOf(backend.Go)) + " with {Config.Backend go}"
	}
	return setting.Errorf("%s: %s would take about %s of memory, and %s is available: %s, or use fewer columns ({Config.Features}), levels or classes",
		s.plan.Header.Name, s.describeSize(d), words.Bytes(needed), words.Bytes(s.budget.room), setting.Phrase(remedy))
}

// remedy says how to get so much room.
func (s *store) remedy(room float64) string {
	if s.budget.limit-s.budget.overhead >= room {
		return "free " + words.Bytes(room)
	}
	return "raise {Config.Memory} to " + words.Bytes(s.budget.limitFor(room, s.spec.Backend == ""))
}

// spare is what the rows leave for the solver.
func (s *store) spare() memory.Limit {
	b, rows, isAuto, canStream := s.budget, s.rows, s.spec.Backend == "", s.canStream()
	return memory.Limit{Bytes: b.spare(s.residentRows()), Capped: s.spec.Memory > 0, Needed: func(bytes float64) float64 {
		return b.limitFor(b.roomToSpare(bytes, rows, canStream), isAuto)
	}}
}

// describeSize names what makes a model large.
func (s *store) describeSize(d demand) string {
	const many = 1000 // Fewer take under a megabyte.
	var causes []string
	if s.outputs > 1 {
		causes = append(causes, fmt.Sprintf("%d classes", s.outputs))
	}
	if s.plan.Header.Held >= 1e6 {
		causes = append(causes, "the "+words.Bytes(s.plan.Header.Held)+" that it takes to unpack the file")
	}
	if len(s.plan.Header.Columns) >= many {
		causes = append(causes, fmt.Sprintf("%d columns", len(s.plan.Header.Columns)))
	}
	for k, column := range s.inHand.Kept {
		if len(column.Levels) >= many && (k > 0 || s.outputs == 1) {
			causes = append(causes, fmt.Sprintf("the %d levels read so far of column %s", len(column.Levels), words.Quote(column.Name)))
		}
	}
	size := "a model of " + words.Count(int(d.coefficients), "coefficient")
	if causes == nil {
		return size
	}
	return size + ", with " + strings.Join(causes, " and ") + ","
}
