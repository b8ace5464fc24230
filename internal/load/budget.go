package load

import (
	"fmt"
	"math"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
)

// A budget shares out memory.
type budget struct {
	limit    float64 // The user's; infinite if there is none.
	overhead float64 // What the program takes with no rows.
	room     float64 // What is left for them.
	rowBytes float64 // For each row in memory, with what the solver needs for it.
}

// leastRoom is what rows may take, however low the limit.
const leastRoom = 16e6

// overheadOf is a process's resident memory before any rows, as measured, with its readers' buffers.
func overheadOf(kind string) float64 {
	return map[string]float64{backend.Go: 60e6, backend.CPU: 200e6, backend.CUDA: 1e9}[kind] + 8e6*float64(parallel.Cores())
}

func newBudget(available float64, limit int64, kind string, rowBytes float64) budget {
	b := budget{limit: math.Inf(1), overhead: overheadOf(kind), room: available, rowBytes: rowBytes}
	if limit > 0 {
		b.limit = float64(limit)
		b.room = max(0, min(b.room, b.limit-b.overhead))
	}
	return b
}

// residentRows is the most rows to keep in memory. A limit is a promise, so under one there is
// more room for garbage, unless streaming is no option.
func (b budget) residentRows(canStream bool) int {
	bytes := b.room / 2
	if !canStream {
		bytes = max(b.room, leastRoom)
	} else if math.IsInf(b.limit, 1) {
		bytes = 0.85 * b.room
	}
	return int(min(bytes/b.rowBytes, 1<<60))
}

// windowRows is how many of so many streamed rows to hold at a time, if that many bytes would be of use.
func (b budget) windowRows(rows int, wanted float64) int {
	const least = 1 << 20
	bytes := max(min(wanted, b.room/10), min(least, float64(rows)*b.rowBytes/4))
	return max(1, int(bytes/b.rowBytes))
}

// usualWindow has a block for each core, so that what was just read is still in cache.
func usualWindow() float64 { return 5e6 * float64(parallel.Cores()) }

// spare is the size of the matrices that a solver may ask for. A streamed one is made for each
// window and added to another.
func (b budget) spare(rows int, streamed bool) float64 {
	const least = 4e6
	if streamed {
		return max(least, (b.limit-b.overhead)/6)
	}
	return max(least, (b.limit-b.overhead-float64(rows)*b.rowBytes)/3)
}

// note says so if the limit cannot be kept.
func (b budget) note() string {
	if b.limit >= b.overhead+leastRoom {
		return ""
	}
	return fmt.Sprintf("--memory %s cannot be kept to: with the fewest rows at a time, a fit still takes about %s", words.Bytes(b.limit), words.Bytes(b.overhead+leastRoom))
}
