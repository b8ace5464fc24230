package likelihood

// A Margin is one predictor less another. A row's margins give its recession cone: its loss never rises along
// a move that lowers none of them, and changes no Fixed one. A direction that is such a move for every row is a separation.
type Margin struct {
	Up, Down int // Either may be Zero.
	Fixed    bool
}

// Zero stands in a margin for a predictor that is always zero.
const Zero = -1

// Gain is how far a move of each predictor, in each row, raises the margin in one row.
func (m Margin) Gain(moves [][]float64, row int) (gain float64) {
	if m.Up != Zero {
		gain = moves[m.Up][row]
	}
	if m.Down != Zero {
		gain -= moves[m.Down][row]
	}
	return gain
}

// Runaway returns the way in which the first predictor can move by itself without the loss of a row with
// response y ever rising: 1 for up, -1 for down, and 0 for neither or not known.
func (l *Likelihood) Runaway(y float64) float64 {
	if l.Recession == nil {
		return 0
	}
	up, down := 1.0, 1.0
	for _, m := range l.Recession(make([]Margin, 0, 2), y) {
		if m.Down == 0 || m.Up == 0 && m.Fixed {
			up = 0
		}
		if m.Up == 0 || m.Down == 0 && m.Fixed {
			down = 0
		}
	}
	return up - down
}
