package score

import (
	"math"
	"testing"

	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"

	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
)

func TestTheLinksSlopesAreAutodiffs(t *testing.T) {
	for _, l := range []link.Link{link.Logit, link.Probit, link.CLogLog, link.Cauchit, link.Log, link.Identity, link.Inverse, link.Sqrt} {
		exec := graph.MustNewExec(gobackend.GetBackend(), func(eta *graph.Node) []*graph.Node {
			first := autodiff.Gradient(family.Mean(l, eta), eta)[0]
			return []*graph.Node{first, autodiff.Gradient(graph.Add(first, graph.MulScalar(eta, 1e-300)), eta)[0]}
		})
		for _, eta := range []float64{-4, -0.7, 0.3, 2} {
			_, first, second := meanAndSlopes(l, eta)
			for k, out := range exec.MustCall(eta) {
				if got, want := []float64{first, second}[k], tensors.ToScalar[float64](out); !(math.Abs(got-want) <= 1e-10*math.Abs(want)+1e-200) {
					t.Errorf("%s at %g: derivative %d is %g, want %g", l, eta, k+1, got, want)
				}
			}
		}
		exec.Finalize()
	}
}

func TestEveryOperationHasItsSlope(t *testing.T) {
	x := term.Expr{Op: term.OpInput}
	square := term.Expr{Op: "*", Args: []term.Expr{x, x}}
	cubic := &term.Basis{Width: 2, Breaks: []float64{1}, Pieces: []term.Piece{
		{Scale: 1, Coef: [][]float64{{0, 1}, {2}}}, {Origin: 1, Scale: 3, Coef: [][]float64{{1, 2, 3, 4}, {2, 0, -1}}},
	}}
	var expressions []term.Expr
	for _, op := range []string{"neg", "abs", "exp", "sqrt", "sin", "cos", "log", "log1p", "log2", "log10"} {
		expressions = append(expressions, term.Expr{Op: op, Args: []term.Expr{square}})
	}
	for _, op := range []string{"+", "-", "*", "/", "^", "<", ">=", "!="} {
		expressions = append(expressions, term.Expr{Op: op, Args: []term.Expr{square, x}})
	}
	for _, e := range expressions {
		product := term.Term{{Value: &e}, {Value: &square, Basis: cubic}}
		for _, at := range []float64{-1.3, 0.4, 1.7} {
			for k := range product.Entries() {
				const h = 1e-6
				_, up := product.Entry([]float64{at + h}, k)
				_, down := product.Entry([]float64{at - h}, k)
				if got, want := entrySlope(product, []float64{at}, k, 0), (up-down)/(2*h); !(math.Abs(got-want) <= 1e-7*(1+math.Abs(want))) {
					t.Errorf("%s at %g: the slope is %g, want %g", e.Op, at, got, want)
				}
			}
		}
	}
}
