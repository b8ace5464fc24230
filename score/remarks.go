package score

import (
	"errors"
	"fmt"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
)

// A remark is about a row that has all its values, and yet no plain prediction. It matters only if the row is used.
type remark struct {
	row     int
	kind    remarkKind
	explain func() error // Of a fault.
}

type remarkKind int

const (
	fault remarkKind = iota
	undetermined
	outOfRange
	asReference
)

// remarkCounts are the rows of each kind.
type remarkCounts [asReference + 1]int

func (c *remarkCounts) report(options Options) {
	for kind, format := range [len(c)]string{
		undetermined: "no prediction for %s that the fit does not determine: in an empty or dropped cell, or off a dependence among the columns",
		outOfRange:   "no prediction for %s whose mean would be outside the family's range",
		asReference:  "scored %s at the reference level, in place of one that the fit never saw",
	} {
		if c[kind] > 0 {
			options.note(format, words.Count(c[kind], "row"))
		}
	}
}

// locatedAt puts off finding a row's line, which can be costly, until the fault is reported.
func locatedAt(chunk *table.Chunk, row int, err error) func() error {
	locate := chunk.Locate
	return func() error { return fmt.Errorf("%s: %w", locate(row), err) }
}

// diagnose says why the inputs x, from row i of a chunk, have no prediction.
func (s *scanner) diagnose(x []float64, unseen []table.Values, chunk *table.Chunk, i int) remark {
	r, locate, separated := remark{row: chunk.First + i}, chunk.Locate, false
	for j, input := range s.model.Inputs {
		if separated = separated || input.Categorical() && x[j] == separatedLevel; input.Categorical() && x[j] == unseenLevel {
			level := unseen[j].Levels[unseen[j].Codes[i]]
			r.explain = func() error {
				return setting.Errorf("%s: column %s has the level %s, which the fit never saw; correct it, or use {Options.UnseenAsReference|--unseen reference}; %s",
					locate(i), words.Quote(input.Name), words.Quote(level), words.Suggest(level, input.Levels))
			}
			return r
		}
	}
	switch err := s.model.Check(x); {
	case separated || errors.Is(err, model.ErrUndetermined):
		r.kind = undetermined
	case err == nil || errors.Is(err, model.ErrOutOfRange): // Summed in another order, it may be just inside.
		r.kind = outOfRange
	default:
		r.explain = locatedAt(chunk, i, fmt.Errorf("%w; correct the row, or empty the cell", err))
	}
	return r
}
