package term

import "slices"

// A Basis is a set of piecewise polynomials in one number: orthogonal polynomials, or a spline.
type Basis struct {
	Width  int       `json:"width"`            // The number of polynomials.
	Breaks []float64 `json:"breaks,omitempty"` // Ascending. Piece i ends at Breaks[i].
	Pieces []Piece   `json:"pieces"`
	Names  []string  `json:"names,omitempty"` // Of the polynomials. Nil numbers them from 1.
}

// A Piece holds, for each column, the coefficients of the powers of (x - Origin) / Scale from 0 up.
type Piece struct {
	Origin float64     `json:"origin"`
	Scale  float64     `json:"scale"`
	Coef   [][]float64 `json:"coef"`
}

// At returns the value of one column at x.
func (b *Basis) At(x float64, column int) float64 {
	i, _ := slices.BinarySearch(b.Breaks, x)
	piece := &b.Pieces[i]
	z, coef, sum := (x-piece.Origin)/piece.Scale, piece.Coef[column], 0.0
	for k := len(coef) - 1; k >= 0; k-- {
		sum = sum*z + coef[k]
	}
	return sum
}

func (b *Basis) valid() bool {
	malformed := func(p Piece) bool { return len(p.Coef) != b.Width || !(p.Scale > 0) }
	return b.Width > 0 && (b.Names == nil || len(b.Names) == b.Width) &&
		len(b.Pieces) == len(b.Breaks)+1 && slices.IsSorted(b.Breaks) && !slices.ContainsFunc(b.Pieces, malformed)
}
