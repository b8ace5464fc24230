package linalg

import (
	"context"
	"math"
)

// Cholesky is the factor L of H = L·Lᵀ, taken in column order with no pivoting, so that of two
// dependent columns the later one is found weak.
type Cholesky struct {
	// Weak lists the columns that earlier ones nearly determine. The factor treats them as
	// independent of all later ones, which keeps it positive definite.
	Weak []int
	// Indefinite says that some of them are so because H curves downwards, by more than rounding explains.
	Indefinite bool

	l        Matrix    // L in the lower triangle; above the diagonal, still H.
	diagonal []float64 // The diagonal of H.
}

// Factor overwrites the symmetric matrix h with its factor. A column is weak when the part of
// its diagonal entry that earlier columns leave unexplained is at most the share tolerance.
func Factor(ctx context.Context, h Matrix, tolerance float64) (*Cholesky, error) {
	c := &Cholesky{l: h, diagonal: make([]float64, h.Rows)}
	for j := range c.diagonal {
		c.diagonal[j] = *h.At(j, j)
	}
	return c, c.factor(ctx, func(j int) float64 { return tolerance * c.diagonal[j] })
}

// Refactor starts again with another tolerance.
func (c *Cholesky) Refactor(ctx context.Context, tolerance float64) error {
	c.restore()
	return c.factor(ctx, func(j int) float64 { return tolerance * c.diagonal[j] })
}

func (c *Cholesky) restore() {
	for i, d := range c.diagonal {
		row := c.l.Row(i)
		for j := range i {
			row[j] = *c.l.At(j, i)
		}
		row[i] = d
	}
}

// factor is left-looking, by panels of columns.
func (c *Cholesky) factor(ctx context.Context, floor func(j int) float64) error {
	const panel = 48
	l, n := c.l, c.l.Rows
	c.Weak, c.Indefinite = nil, false
	corner := New(min(n, panel), min(n, panel))
	inverse := make([]float64, n) // Of each pivot; zero for a weak column.
	for first := 0; first < n; first += panel {
		width := min(panel, n-first)
		done := l.View(first, 0, width, first)
		eliminate := func(i, upTo int) []float64 {
			row := l.Row(i)[first:]
			for j := range upTo {
				row[j] = (row[j] - Dot(row[:j], l.Row(first + j)[first:])) * inverse[first+j]
			}
			return row
		}
		clear(corner.Data)
		AddSquare(corner, 1, done)
		for j := range width {
			i := first + j
			Axpy(l.Row(i)[first:], -1, corner.Row(j)[:j+1])
			row := eliminate(i, j)
			pivot := row[j] - Dot(row[:j], row)
			if pivot > floor(i) && pivot > 0 {
				row[j] = math.Sqrt(pivot)
				inverse[i] = 1 / row[j]
				continue
			}
			c.Weak, c.Indefinite = append(c.Weak, i), c.Indefinite || pivot < -1e-3*math.Abs(c.diagonal[i])
			if row[j] = math.Sqrt(math.Abs(c.diagonal[i])); !(row[j] > 0) {
				row[j] = 1
			}
		}
		below := first + width
		err := byBand(ctx, n-below, func(i, rows int) {
			i += below
			AddProduct(l.View(i, first, rows, width), -1, l.View(i, 0, rows, first), done)
			solveRows(l.View(i, first, rows, width), l.View(first, first, width, width), inverse[first:])
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// solveRows overwrites each row x with L⁻¹x, given the inverses of L's diagonal. It takes a few columns
// at a time, so that most of the work is in products.
func solveRows(x, l Matrix, inverse []float64) {
	const few = 6
	for first := 0; first < x.Cols; first += few {
		width := min(few, x.Cols-first)
		AddProduct(x.View(0, first, x.Rows, width), -1, x.View(0, 0, x.Rows, first), l.View(first, 0, width, first))
		var corner [few][few]float64
		for j := range width {
			copy(corner[j][:j], l.Row(first + j)[first:])
			corner[j][j] = inverse[first+j]
		}
		for i := range x.Rows {
			var v [few]float64
			row, c := x.Row(i)[first:first+width], &corner
			copy(v[:], row)
			v[0] *= c[0][0]
			v[1] = (v[1] - v[0]*c[1][0]) * c[1][1]
			v[2] = (v[2] - v[0]*c[2][0] - v[1]*c[2][1]) * c[2][2]
			v[3] = (v[3] - v[0]*c[3][0] - v[1]*c[3][1] - v[2]*c[3][2]) * c[3][3]
			v[4] = (v[4] - v[0]*c[4][0] - v[1]*c[4][1] - v[2]*c[4][2] - v[3]*c[4][3]) * c[4][4]
			v[5] = (v[5] - v[0]*c[5][0] - v[1]*c[5][1] - v[2]*c[5][2] - v[3]*c[5][3] - v[4]*c[5][4]) * c[5][5]
			copy(row, v[:])
		}
	}
}

// Solve overwrites x with H⁻¹x.
func (c *Cholesky) Solve(x []float64) {
	c.Forward(x)
	c.backward(x)
}

// Forward overwrites x with L⁻¹x. A short x uses the leading part of L.
func (c *Cholesky) Forward(x []float64) {
	for i := range x {
		row := c.l.Row(i)
		x[i] = (x[i] - Dot(x[:i], row)) / row[i]
	}
}

func (c *Cholesky) backward(x []float64) {
	for i := len(x) - 1; i >= 0; i-- {
		row := c.l.Row(i)
		x[i] /= row[i]
		Axpy(x, -x[i], row[:i])
	}
}

// Lower returns L, with zeros above the diagonal. The factor cannot be used afterwards.
func (c *Cholesky) Lower() Matrix {
	for i := range c.l.Rows {
		clear(c.l.Row(i)[i+1:])
	}
	return c.l
}

// InverseRoot returns the upper triangular U = L⁻ᵀ, for which H⁻¹ = U·Uᵀ.
func (c *Cholesky) InverseRoot(ctx context.Context) (Matrix, error) {
	const panel = 48
	l, n := c.l, c.l.Rows
	u := New(n, n)
	// Row i of U solves L·u = eᵢ, and is zero before i.
	return u, byBand(ctx, n, func(top, rows int) {
		for i := top; i < top+rows; i++ {
			*u.At(i, i) = 1
		}
		for first := top; first < n; first += panel {
			width := min(panel, n-first)
			AddProduct(u.View(top, first, rows, width), -1, u.View(top, top, rows, first-top), l.View(first, top, width, first-top))
			for i := top; i < top+rows; i++ {
				x := u.Row(i)[first:]
				for j := range width {
					row := l.Row(first + j)[first:]
					x[j] = (x[j] - Dot(x[:j], row)) / row[j]
				}
			}
		}
	})
}
