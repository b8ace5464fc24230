package design

// WithHeight returns the shape of blocks of another height. It is not for a ragged one.
func (s Shape) WithHeight(height int) Shape {
	if s.Rows = height; s.Width > 0 {
		s.Segments = height
	}
	return s
}

// Recut moves the rows of a matrix that is not ragged into blocks of another height. Each old block is
// freed once it has been copied, so that X is never in memory twice.
func (m *Matrix) Recut(height int) error {
	if height == m.Shape.Rows {
		return nil
	}
	old := *m
	defer old.Free()
	m.Shape = m.Shape.WithHeight(height)
	m.cover(m.Rows, nil)
	for i, to := range m.Blocks {
		if err := m.allocate(i); err != nil {
			return err
		}
		for done := 0; done < to.Rows; {
			at, row := (to.First+done)/old.Shape.Rows, (to.First+done)%old.Shape.Rows
			from := old.Blocks[at]
			count := min(to.Rows-done, from.Rows-row)
			for place := range m.Shape.Dense {
				copy(m.column(to, place)[done:], old.column(from, place)[row:])
			}
			if to.Index != nil {
				copy(to.Index.Host[done*m.Shape.Width:], from.Index.Host[row*m.Shape.Width:][:count*m.Shape.Width])
			}
			if to.Value != nil {
				copy(to.Value.Host[done*m.Shape.Width:], from.Value.Host[row*m.Shape.Width:][:count*m.Shape.Width])
			}
			if done += count; row+count == from.Rows {
				from.free()
				old.Blocks[at] = nil
			}
		}
	}
	return nil
}
