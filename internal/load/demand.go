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

func (l *loader) demand() demand {
	outputs := float64(l.outputs())
	d := demand{coefficients: outputs * l.columns()}
	d.fitting = d.coefficients*(solverBytes+l.gradientBytes()) + float64(l.leastHeight())*l.workspaceBytes() + l.headerBytes()
	for _, k := range l.order {
		values := l.kept[l.Query.Columns[k]]
		d.fitting += float64(levelBytes*len(values.Levels) + 2*l.levelText[values])
	}
	d.result = d.coefficients * resultBytes
	for _, in := range l.factorOf {
		d.result += outputs * nameCopies * float64(l.levelText[in.values])
	}
	return d
}

// leastHeight is the fewest rows that a block can be cut to.
func (l *loader) leastHeight() int {
	if l.model.Sparse { // Its blocks are cut by their entries.
		return l.height
	}
	return 16 // XLA's step; the Go backend's is 8.
}

// columns is about how many X has, by the levels that have been read.
func (l *loader) columns() float64 {
	columns := float64(1 + l.places + l.sparseColumns)
	for t := 0; l.indexed > 0 && t < len(l.model.Terms); t++ {
		if !isIndexed(l.model.Terms[t]) {
			continue
		}
		width := float64(l.model.Terms[t].Entries())
		for _, v := range l.formula.Terms[t] {
			if in := l.factorOf[v]; in != nil {
				width *= float64(len(in.values.Levels))
			}
		}
		columns += width
	}
	if columns > term.MaxColumns { // No memory would help, and arranging the terms says so.
		return 0
	}
	return columns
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
func (l *loader) headerBytes() float64 {
	const perColumn, longestPiece, copies = 1024, 16 << 20, 2 // A piece is held as text and as numbers.
	piece := min(perColumn*len(l.Header.Columns), longestPiece)
	return l.Header.Held + float64(columnBytes*len(l.Header.Columns)+copies*piece*parallel.Cores())
}

// gradientBytes is what a pass through one window takes for each coefficient: the packed coefficients and
// the sums, and for each worker a block's gradient, its parts and their total.
func (l *loader) gradientBytes() float64 { return 8 * float64(4+5*l.backend.Workers) }

// workspaceBytes is what the graphs of one pass take for each row of a block's height.
func (l *loader) workspaceBytes() float64 {
	return objective.WorkspaceBytes(l.backend, l.outputs(), float64(l.indexed)+l.Header.Sparse)
}

// rowBytes is the memory that a row takes: X, the kept columns, its labels and the solver's vectors.
func (l *loader) rowBytes() float64 {
	vectors := 24 + 40*float64(l.outputs())
	if l.InMemory != "" { // Folds, held-out rows and residuals have vectors of their own.
		vectors *= 2
	}
	const entryBytes = 12 // A sparse row's entries are held twice: as they were read, and in the blocks.
	return 8*float64(l.places+1+len(l.order)) + entryBytes*(float64(l.indexed)+2*l.Header.Sparse) + vectors
}

// chunkRowBytes is what a row of a chunk takes: a few columns as they are decoded, the kept ones twice, and
// perhaps a new level, before the levels can be counted.
func (l *loader) chunkRowBytes() float64 {
	bytes := 16 * (parallel.Cores() + len(l.order))
	if slices.ContainsFunc(l.Query.Columns, func(r table.Request) bool { return r.Text }) {
		bytes += levelBytes
	}
	return float64(bytes)
}

// reserve takes what the model needs so far out of the budget, or refuses a model that would not fit.
// Read is the share of the rows that it is known from.
func (l *loader) reserve(read float64) error {
	if l.isSample { // Its table's budget covers it.
		return nil
	}
	d := l.demand()
	l.budget.reserved, l.budget.rowBytes = d.fitting, l.rowBytes()
	needed := l.budget.roomFor(d)
	if needed <= max(l.budget.room, leastRoom) {
		return nil
	}
	remedy := l.remedy(needed / read)
	if read < 1 {
		remedy += " if the other rows add levels as fast"
	}
	if l.Memory > 0 && l.backend.Kind != backend.Go {
		remedy += ", save " + words.Bytes(l.budget.overhead-overheadOf(backend.Go)) + " with {Config.Backend go}"
	}
	return setting.Errorf("%s: %s would take about %s of memory, and %s is available: %s, or use fewer columns ({Config.Features}), levels or classes",
		l.Header.Name, l.describeSize(d), words.Bytes(needed), words.Bytes(l.budget.room), setting.Phrase(remedy))
}

// remedy says how to get so much room.
func (l *loader) remedy(room float64) string {
	if l.budget.limit-l.budget.overhead >= room {
		return "free " + words.Bytes(room)
	}
	return "raise {Config.Memory} to " + words.Bytes(l.budget.limitFor(room, l.Backend == ""))
}

// spare is what the rows leave for the solver.
func (l *loader) spare() memory.Limit {
	b, rows, isAuto, canStream := l.budget, l.First+l.Rows, l.Backend == "", l.InMemory == ""
	return memory.Limit{Bytes: b.spare(l.residentRows()), Capped: l.Memory > 0, Needed: func(bytes float64) float64 {
		return b.limitFor(b.roomToSpare(bytes, rows, canStream), isAuto)
	}}
}

// describeSize names what makes a model large.
func (l *loader) describeSize(d demand) string {
	const many = 1000 // Fewer take under a megabyte.
	var causes []string
	if l.outputs() > 1 {
		causes = append(causes, fmt.Sprintf("%d classes", l.outputs()))
	}
	if l.Header.Held >= 1e6 {
		causes = append(causes, "the "+words.Bytes(l.Header.Held)+" that it takes to unpack the file")
	}
	if len(l.Header.Columns) >= many {
		causes = append(causes, fmt.Sprintf("%d columns", len(l.Header.Columns)))
	}
	for _, k := range l.order {
		request := l.Query.Columns[k]
		if levels := len(l.kept[request].Levels); levels >= many && (k > 0 || l.outputs() == 1) {
			causes = append(causes, fmt.Sprintf("the %d levels read so far of column %s", levels, words.Quote(l.Header.Columns[request.Column].Name)))
		}
	}
	size := "a model of " + words.Count(int(d.coefficients), "coefficient")
	if causes == nil {
		return size
	}
	return size + ", with " + strings.Join(causes, " and ") + ","
}
