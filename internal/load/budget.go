package load

import (
	"cmp"
	"fmt"
	"math"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
)

// A budget shares out memory. The program and the model come first. Of the rest, rows in memory may take
// half; streamed ones take three windows of a tenth each, and a sample of a twelfth. What rows in memory
// leave has a fifth for the graphs' workspace, and the spare for matrices.
type budget struct {
	limit    float64 // The user's; infinite if there is none.
	overhead float64 // What the program takes with no rows.
	room     float64 // What is left for the fit.
	reserved float64 // Of the room, for the model and its levels.
	rowBytes float64 // For each row in memory, with what the solver needs for it.
}

// leastRoom is what a fit may take, however low the limit.
const leastRoom = 16e6

// overheadOf is a process's resident memory before any rows, as measured, with its readers' buffers.
// XLA's is 130 MB of code, and what compiling a multinomial lasso's graphs leaves behind.
func overheadOf(kind string) float64 {
	return map[string]float64{backend.Go: 45e6, backend.CPU: 225e6, backend.CUDA: 1e9}[kind] + bufferBytes()
}

// allowsXLA reports whether a limit leaves enough beside XLA for it to be chosen.
func allowsXLA(limit float64) bool { return limit >= 1.25*overheadOf(backend.CPU) }

// bufferBytes is the part of the overhead that is free again once the rows are gone.
func bufferBytes() float64 { return 15e6 + pieceBytes() }

// pieceBytes is what a reader usually holds of a file.
func pieceBytes() float64 { return 8e6 * float64(parallel.Cores()) }

func newBudget(available float64, limit int64, kind string, rowBytes float64) budget {
	b := budget{limit: math.Inf(1), overhead: overheadOf(kind), room: available, rowBytes: rowBytes}
	if limit > 0 {
		b.limit = float64(limit)
		b.room = max(0, min(b.room, b.limit-b.overhead))
	}
	return b
}

// roomToOpen is what a reader may take before any row is read. Zero is no limit.
func roomToOpen(spec Spec) float64 {
	if spec.Memory == 0 {
		return 0
	}
	return max(newBudget(math.Inf(1), spec.Memory, cmp.Or(spec.Backend, backend.Go), 0).room, leastRoom)
}

// roomFor is the least room in which a model can be fitted, with a fifth of it left for rows.
func (b budget) roomFor(d demand) float64 { return max(d.fitting/0.8, d.result-bufferBytes()) }

// rest is the room that the model leaves.
func (b budget) rest() float64 { return max(0, b.room-b.reserved) }

// left is the room that the model and so many rows in memory leave.
func (b budget) left(resident int) float64 { return b.rest() - float64(resident)*b.rowBytes }

// residentRows is the most rows to keep in memory. A limit is a promise, so under one there is
// more room for garbage. If streaming is no option, the rows may take all but the workspace's fifth.
func (b budget) residentRows(canStream bool) int {
	bytes := b.rest() / 2
	if math.IsInf(b.limit, 1) {
		bytes = 0.85 * b.rest()
	} else if !canStream {
		bytes = 0.8 * max(b.rest(), leastRoom-b.reserved)
	}
	return int(min(bytes/b.rowBytes, 1<<60))
}

// windowRows is how many of so many streamed rows to hold at a time, if that many bytes would be of use.
func (b budget) windowRows(rows int, wanted float64) int {
	const least = 1 << 20
	bytes := max(min(wanted, b.rest()/10), min(least, float64(rows)*b.rowBytes/4))
	return max(1, int(bytes/b.rowBytes))
}

// usualWindow has a block for each core, so that what was just read is still in cache.
func usualWindow() float64 { return 5e6 * float64(parallel.Cores()) }

// readerBytes is the size of a chunk during the scan, and again of a file's pages beyond the usual.
func (b budget) readerBytes() float64 { return max(b.rest(), leastRoom) / 4 }

func (b budget) sampleBytes() float64 { return b.rest() / 12 }

// workspace is the size of the intermediate results of all the graphs that run at once.
func (b budget) workspace(resident int) float64 { return max(b.left(resident), leastRoom) / 5 }

// spare is the size of the matrices that a solver may ask for. With no rows in memory, one is made
// for each window and added to another.
func (b budget) spare(resident int) float64 {
	const least = 4e6
	share := b.left(resident) / 3
	if resident == 0 {
		share /= 2
	}
	return max(least, share)
}

// roomToSpare is room in which [budget.spare] would be so many bytes, for a table of so many rows.
func (b budget) roomToSpare(bytes float64, rows int, canStream bool) float64 {
	all := float64(rows) * b.rowBytes
	inMemory := max(2*all, all+3*bytes)
	if canStream {
		return b.reserved + min(inMemory, 6*bytes)
	}
	return b.reserved + inMemory
}

// limitFor is a limit that leaves so much room, also if it lets XLA be chosen.
func (b budget) limitFor(room float64, isAuto bool) float64 {
	limit := b.overhead + room
	if isAuto && allowsXLA(limit) {
		limit = max(limit, overheadOf(backend.CPU)+room)
	}
	const rounding = 1.01 // So that the figure is enough as it is printed.
	return rounding * limit
}

// notes say so if the limit cannot be kept.
func (b budget) notes() []string {
	if b.limit >= b.overhead+leastRoom {
		return nil
	}
	return []string{fmt.Sprintf("a limit of %s on memory cannot be kept to: with the fewest rows at a time, a fit still takes about %s", words.Bytes(b.limit), words.Bytes(b.overhead+leastRoom))}
}
