package table

import (
	"context"
	"io"
	"sync"

	"github.com/glmx/glmx/internal/parallel"
)

// A Take claims the next piece of a table, or returns [io.EOF]. Takes are called one at a time,
// and the functions that they return at the same time. A worker's pieces never overlap in time,
// so they can share buffers.
type Take func(worker int) (decode func() (*Chunk, error), err error)

// Pump runs a scan for a [Reader]: it decodes and visits pieces on several goroutines, numbers
// their rows, and commits them in order. The error is the earliest in the table.
func Pump(ctx context.Context, workers int, take Take, visit Visitor) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	p := pump{take: take, visit: visit, stop: stop, last: newTurn()}
	close(p.last.numbered)
	close(p.last.committed)
	var wg sync.WaitGroup
	work := func(worker int) {
		for p.step(ctx, worker) {
		}
	}
	for worker := 1; worker < workers; worker++ {
		wg.Go(func() { work(worker) })
	}
	work(0)
	wg.Wait()
	return p.failure
}

type pump struct {
	take  Take
	visit Visitor
	stop  func()

	mu    sync.Mutex // Guards take, last and ended.
	last  *turn
	ended bool

	rows    int   // Guarded by the order of turn.numbered.
	failure error // Guarded by the order of turn.committed.
}

// A turn lets the next piece go ahead.
type turn struct {
	numbered, committed chan struct{}
	failed              bool
}

func newTurn() *turn { return &turn{numbered: make(chan struct{}), committed: make(chan struct{})} }

func (p *pump) claim(ctx context.Context, worker int) (before, own *turn, decode func() (*Chunk, error), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return nil, nil, nil, io.EOF
	}
	if err = ctx.Err(); err == nil {
		err = parallel.Guard(func() (err error) {
			decode, err = p.take(worker)
			return err
		})
	}
	p.ended = err != nil
	before, p.last = p.last, newTurn()
	return before, p.last, decode, err
}

// step takes one piece through every stage, and reports whether there may be more.
func (p *pump) step(ctx context.Context, worker int) bool {
	before, own, decode, err := p.claim(ctx, worker)
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a file that was cut short.
		return false
	}
	var (
		chunk  *Chunk
		commit func() error
	)
	if err == nil {
		err = parallel.Guard(func() (err error) {
			chunk, err = decode()
			return err
		})
	}

	<-before.numbered
	own.failed = before.failed || err != nil
	visit := func() {
		if !own.failed && chunk.Rows > 0 {
			err = parallel.Guard(func() (err error) {
				commit, err = p.visit(chunk)
				return err
			})
		}
	}
	if !own.failed {
		chunk.First = p.rows
		p.rows += chunk.Rows
	}
	if !own.failed && chunk.First == 0 {
		visit()
		own.failed = err != nil
		close(own.numbered)
	} else {
		close(own.numbered)
		visit()
	}

	<-before.committed
	defer close(own.committed)
	if p.failure == nil && err == nil && commit != nil {
		err = parallel.Guard(commit)
	}
	if p.failure == nil && err != nil {
		p.failure = err
		p.stop()
	}
	return p.failure == nil
}
