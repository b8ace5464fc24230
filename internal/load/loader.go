package load

import (
	"cmp"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
)

// A loader takes one table, or one shard of it, through every step.
type loader struct {
	Spec
	*Columns
	given Spec // Before the plan respelt it.
	meter *objective.Meter

	// The plan.
	model           *model.Model
	formula         *formula.Formula
	response        model.Response // As the header shows it.
	labeller        *Labeller
	inputs          []*input
	inputOf         map[inputKey]*input
	factorOf        map[int]*input // By variable of the formula.
	streamed        []streamed
	places, indexed int // Dense columns, and indexed entries, in a row.
	clusters        []*table.Values
	fold            *table.Values
	keepsAll        [][]bool // By term and part: a factor has a column for its reference level too.

	// Set before the scan, to make rows that go with others.
	isSample bool
	height   int
	shifts   []float64

	backend       *backend.Backend
	scannedFor    *backend.Backend
	advice        string
	gpuFailure    error
	budget        budget
	builder       *design.Builder
	stats         []design.Stats // By place.
	gapsIn        []int          // By streamed column.
	gaps          []gap          // Of the rows in hand.
	sparse        []table.SparseRows
	sparseColumns int // Once those have been read.
	sampler       *sampler
	watch         watch.Files
	shelf         *shelf  // Nil while all rows are in memory,
	whole         *window // and then they are labelled only once.
}

func newLoader(header *table.Header, spec Spec, meter *objective.Meter) (*loader, error) {
	l := &loader{
		Spec: spec, given: spec, meter: meter, Columns: &Columns{Header: header}, inputOf: map[inputKey]*input{}, factorOf: map[int]*input{},
		model: &model.Model{Family: spec.Likelihood.Name, Link: spec.Likelihood.Link, Power: spec.Likelihood.Power, Theta: spec.Likelihood.Theta, Side: spec.Likelihood.Side},
	}
	if header.Sparse > 0 {
		l.InMemory = cmp.Or(l.InMemory, "a fit to sparse rows")
	}
	return l, l.plan()
}

// free releases what finishing has not taken over.
func (l *loader) free() {
	if l.builder != nil {
		l.builder.Abandon()
	}
	l.shelf.free()
}

func (l *loader) outputs() int {
	if l.Likelihood.Response.Kind == likelihood.Class {
		return max(len(l.model.Classes), len(l.Classes), 1)
	}
	return 1
}

// residentRows counts the rows that have been read and that stay in memory.
func (l *loader) residentRows() int {
	if l.shelf != nil {
		return 0
	}
	return l.Rows
}

func (l *loader) fitted() *likelihood.Likelihood { return l.Likelihood.Of(l.model.Classes) }
