package frame

import (
	"fmt"
	"slices"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

// A rowReader gathers one row of some of the inputs.
type rowReader struct {
	sources []source
	x       []float64
}

// A source is the numbers of an input, or else its levels.
type source struct {
	at      int
	numbers []float64
	levels  []int32
}

// newRowReader reads the inputs that each lists. Levels has, by input, those of the factors among them.
func (p *Plan) newRowReader(w *labelled, levels [][]int32, each func(use func(input int))) rowReader {
	r := rowReader{x: make([]float64, len(p.inputs), len(p.inputs)+16)} // Spare room keeps workers off one cache line.
	each(func(at int) {
		switch {
		case slices.ContainsFunc(r.sources, func(s source) bool { return s.at == at }):
		case p.inputs[at].factor:
			r.sources = append(r.sources, source{at: at, levels: levels[at]})
		default:
			r.sources = append(r.sources, source{at: at, numbers: w.Values(p.inputs[at].column).Numbers})
		}
	})
	return r
}

func inputsOf(terms ...term.Term) func(use func(int)) {
	return func(use func(int)) {
		for _, t := range terms {
			for i := range t {
				t[i].Inputs(use)
			}
		}
	}
}

func (r rowReader) row(i int) []float64 {
	for k := range r.sources {
		if s := &r.sources[k]; s.levels != nil {
			r.x[s.at] = float64(s.levels[i])
		} else {
			r.x[s.at] = s.numbers[i]
		}
	}
	return r.x
}

func (w *labelled) notFinite(row int, label string, value float64) error {
	return fmt.Errorf("%s: %s is %g; correct or remove the row, or change the formula", w.Locate(row), words.Quote(label), value)
}
