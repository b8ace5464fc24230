package main

import (
	"fmt"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
)

// A model is a family on the tallest block that the card would be given for some design.
type model struct {
	name        string
	likelihood  *likelihood.Likelihood
	shape       design.Shape
	outputs     int
	offset      bool
	quickGraphs []string
}

// designs have the shape of one row.
var designs = []struct {
	name string
	row  design.Shape
}{
	{"200 numbers", design.Shape{Dense: 201}},
	{"3 numbers", design.Shape{Dense: 4}},
	{"7 factors", design.Shape{Dense: 11, Columns: 1000, Segments: 1, Width: 7}},
	{"100,000 levels times a number", design.Shape{Dense: 2, Columns: 200_000, Segments: 1, Width: 2, Valued: true}},
	{"sparse rows", design.Shape{Dense: 1, Columns: 100_000, Segments: 6, Width: 8, Valued: true, Ragged: true, Longest: 5000}},
	{"short sparse rows", design.Shape{Dense: 1, Columns: 1000, Segments: 2, Width: 1, Valued: true, Ragged: true, Longest: 20}},
}

// models crosses the designs with few and many outputs, and gives every family and link to the first design.
func models(gpu *backend.Backend) (all []model) {
	add := func(f family.Family, name string, row design.Shape, outputs int, quickGraphs ...string) {
		shape, spec := row, f.Likelihood().Of(make([]string, outputs))
		shape.Rows = design.BlockRows(gpu, 1e9, row.Dense, row.Segments*row.Width, outputs)
		shape.Segments, shape.Sorted = row.Segments*shape.Rows, row.Width > 0
		all = append(all, model{fmt.Sprintf("%s, %s, %s", spec.Name, spec.Link, name), spec, shape, outputs, outputs == 1 && row.Width > 0, quickGraphs})
	}
	for _, d := range designs {
		add(family.Logistic(), d.name, d.row, 1, "pass", "product", "gram")
		for _, classes := range []int{3, 100} {
			add(family.Multinomial(), fmt.Sprintf("%d classes, %s", classes, d.name), d.row, classes, "pass")
		}
	}
	for _, name := range family.Names() {
		for _, l := range append([]link.Link{""}, link.All()...) {
			parameters := family.Parameters{Link: l}
			if name == "tweedie" {
				parameters.Power = 1.5
			}
			f, err := family.Named(name, parameters)
			if err == nil && f.Likelihood().Given != nil {
				add(family.NegativeBinomial(l, 1), "given theta, "+designs[0].name, designs[0].row, 1)
			}
			switch {
			case err != nil || f.Likelihood().ForClasses != nil: // It has no such link, or is listed above.
			case l == "":
				add(f, designs[0].name, designs[0].row, 1, "pass")
			default:
				add(f, designs[0].name, designs[0].row, 1)
			}
		}
	}
	return all
}
