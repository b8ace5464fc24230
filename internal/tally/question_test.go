package tally

import (
	"bytes"
	"encoding/gob"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/reduce"
)

// questions returns some of every type that suits the likelihood, and of every view.
func (f *fixture) questions() []Question {
	coef, v, all, root := f.coef, f.normals(f.Size()), upTo(0, f.Size()), f.matrix(columns, 2)
	floats.Scale(0.2, root.Data) // So that leverages are below 1.
	fold := Fold{Rows: []int{3, 4, 17, 40, f.X.Rows - 1}}
	list := []Question{
		totals{}, pass{coef}, slopeSquares{coef, f.Params.Outputs}, hessianTimes{coef, v}, deviance{coef}, Pearson{coef},
		Gram{Set: []int{0, 2, 3}}, moments{}, moments{Weights{Kind: Fisher, Coef: coef}}, gramTimes{V: v[:columns]},
		Gram{Weights: Weights{Kind: Margins, Coef: coef, Vanished: 0.2}, Set: all},
		ClusterScores{Coef: coef, Ways: []int{0}}, ClusterScores{Coef: coef, Ways: []int{0, 1}, Share: 1, Shares: 2},
		Indicators{[]int{1, 2, 3}}, Sketch{}, edge{coef}, etaChange{[][]float64{coef[:columns], v[:columns]}},
		movement{[][]float64{coef, v}}, ranges{[]int{1, 3}},
		responses{}, eta{coef, v[:columns]},
		viewed{fold, pass{coef}}, viewed{fold, heldOutLoss{coef}},
		viewed{Constant{}, pass{v[:len(f.Params.Predictors)]}},
	}
	for _, kind := range []Kind{Fisher, Observed, ObservedSize, Scores} {
		list = append(list, Gram{Weights: Weights{Kind: kind, Coef: coef}, Set: all[1:]})
	}
	if f.Likelihood.Given != nil {
		given := Conditional{[]float64{0.5}}
		return append(list, viewed{given, totals{}}, viewed{given, pass{coef[:columns]}}, viewed{given, LogDensity{Dispersion: 1}})
	}
	for _, lasting := range []bool{false, true} {
		hessian := Gram{Weights: Weights{Kind: Fisher, Coef: v}, Lasting: lasting}
		list = append(list, Dual{hessian, coef, f.normals(f.Size())})
	}
	if f.Likelihood.Coupling != nil {
		return append(list, Gram{Weights: Weights{Kind: Minorant, Coef: coef, Shares: []float64{0.2, 0.3, 0.5}}, Set: all[:columns]})
	}
	list = append(list,
		LogDensity{Dispersion: 1}, LogDensity{Dispersion: 1, Coef: coef},
		residuals{coef, root}, Gram{Weights: Weights{Kind: Scores, Coef: coef, Root: root}, Set: all},
		Dual{Hessian: Gram{Weights: Weights{Kind: Observed, Coef: coef}}, Coef: coef},
	)
	if f.Likelihood.Jeffreys != nil {
		list = append(list, viewed{Augmented{Coef: coef, Root: root}, pass{v}}, viewed{Augmented{Even: 0.1}, totals{}})
	}
	return list
}

// typesOf names the views that a question is seen through, and its own type.
func typesOf(q Question) []string {
	if v, ok := q.(viewed); ok {
		return append([]string{"viewed", reflect.TypeOf(v.View).Name()}, typesOf(v.Question)...)
	}
	return []string{reflect.TypeOf(q).Name()}
}

func TestEveryQuestionAndViewIsListed(t *testing.T) {
	var listed, declared []string
	for name := range likelihoods {
		for _, q := range newFixture(t, name, 60).questions() {
			listed = append(listed, typesOf(q)...)
		}
	}
	for _, file := range must(filepath.Glob("*.go")) {
		for _, decl := range must(parser.ParseFile(token.NewFileSet(), file, nil, 0)).Decls {
			method, ok := decl.(*ast.FuncDecl)
			if !ok || method.Recv == nil || strings.HasSuffix(file, "_test.go") {
				continue
			}
			if name := method.Name.Name; name == "Answer" || name == "of" && types.ExprString(method.Type.Results.List[0].Type) == "*Resident" {
				declared = append(declared, strings.TrimPrefix(types.ExprString(method.Recv.List[0].Type), "*"))
			}
		}
	}
	slices.Sort(listed)
	if slices.Sort(declared); !slices.Equal(slices.Compact(listed), declared) {
		t.Errorf("the package declares %v; give each a case in fixture.questions", declared)
	}
}

// numbers lays out a set's answer so that it does not depend on the parts.
func numbers(t *testing.T, s *Set, q Question) []float64 {
	switch q.(type) {
	case responses, eta, residuals:
		return slices.Concat(must(s.byRow(t.Context(), q))...)
	}
	a := must(s.ask(t.Context(), q))
	all := slices.Concat(a.Sum, a.Max)
	for _, key := range slices.Sorted(maps.Keys(a.Groups)) {
		all = append(append(all, float64(key)), a.Groups[key]...)
	}
	return all
}

func TestAnswersDoNotDependOnHowTheRowsAreSplit(t *testing.T) {
	const rows = 60
	for name := range likelihoods {
		for variant, change := range map[string]func(*Labels){"an offset": func(*Labels) {}, "none": func(l *Labels) { l.Offset = nil }} {
			t.Run(name+" with "+variant, func(t *testing.T) {
				f := newFixture(t, name, rows, change)
				splits := [][]int{nil, {3, 4, 12, 15, rows - 1}} // Parts of one row, and parts with no weight.
				for _, parts := range []int{2, 3, 9} {
					places := slices.DeleteFunc(f.rng.Perm(rows), func(row int) bool { return row == 0 })
					splits = append(splits, slices.Sorted(slices.Values(places[:parts-1])))
				}
				for _, q := range f.questions() {
					want := numbers(t, f.Set, q)
					if !slices.ContainsFunc(want, func(x float64) bool { return math.Abs(x) > 0 }) {
						t.Errorf("%v: the answer %g is too plain to compare", typesOf(q), want)
					}
					for _, cuts := range splits {
						parts, _ := f.inParts(t, cuts...)
						if got := numbers(t, parts, q); !isClose(got, want, 1e-12) {
							t.Errorf("%v, cut at %d:\n got %g\nwant %g", typesOf(q), cuts, got, want)
						}
					}
				}
			})
		}
	}
}

// A part draws by its own total of the weights, so only under even weights are the very same rows drawn.
func TestUnderEvenWeightsNeitherDoesASample(t *testing.T) {
	f := newFixture(t, logistic, 2000, func(l *Labels) { l.Weight = slices.Repeat([]float64{1}, len(l.Y)) })
	parts, _ := f.inParts(t, 7, 500, 1203)
	q := Gram{Set: upTo(0, columns), Share: 0.3}
	if got := numbers(t, parts, q); !isClose(got, numbers(t, f.Set, q), 1e-12) || isClose(got, numbers(t, f.Set, Gram{Set: q.Set}), 1e-3) {
		t.Errorf("the parts give %g, the whole %g, and all rows %g", got, numbers(t, f.Set, q), numbers(t, f.Set, Gram{Set: q.Set}))
	}
}

func sent[T any](value T) (received T, err error) {
	var wire bytes.Buffer
	if err := gob.NewEncoder(&wire).Encode(&value); err != nil {
		return received, err
	}
	return received, gob.NewDecoder(&wire).Decode(&received)
}

func TestQuestionsAndAnswersCanBeSentToOtherMachines(t *testing.T) {
	onlyInMemory := []string{"responses", "eta", "residuals", "Fold"}
	for name := range likelihoods {
		f := newFixture(t, name, 60)
		for _, q := range f.questions() {
			if slices.ContainsFunc(typesOf(q), func(name string) bool { return slices.Contains(onlyInMemory, name) }) {
				continue
			}
			if got, err := sent(q); err != nil || !reflect.DeepEqual(got, q) {
				t.Errorf("%v arrives as %v (%v)", q, got, err)
			}
			if got, err := sent[reduce.Answer](must(f.ask(t.Context(), q))); err != nil || !reflect.DeepEqual(got, must(f.ask(t.Context(), q))) {
				t.Errorf("the answer to %v arrives as %v (%v)", typesOf(q), got, err)
			}
		}
	}
}
