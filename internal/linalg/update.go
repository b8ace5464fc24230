package linalg

import "math"

// Append makes the factor that of H with one more column, whose last entry is on the diagonal. Of that entry,
// at least the share least is taken as unexplained. Afterwards the factor only solves.
func (c *Cholesky) Append(column []float64, least float64) {
	n := c.l.Rows
	c.l = c.l.Grown(n + 1)
	row := c.l.Row(n)
	copy(row, column)
	c.Forward(row[:n])
	if row[n] = math.Sqrt(max(column[n]-Dot(row[:n], row), least*column[n])); !(row[n] > 0) {
		row[n] = 1
	}
}

// Remove makes the factor that of H without row and column k, by Givens rotations. Afterwards it only solves.
func (c *Cholesky) Remove(k int) {
	n := c.l.Rows - 1
	cos, sin := make([]float64, n), make([]float64, n)
	for i := k; i < n; i++ {
		from, to := c.l.Row(i+1), c.l.Row(i)
		copy(to, from[:k])
		carried := from[k]
		for j := k; j < i; j++ {
			to[j], carried = cos[j]*from[j+1]+sin[j]*carried, cos[j]*carried-sin[j]*from[j+1]
		}
		to[i] = math.Hypot(from[i+1], carried)
		cos[i], sin[i] = from[i+1]/to[i], carried/to[i]
	}
	c.l.Rows, c.l.Cols = n, n
}
