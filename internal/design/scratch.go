package design

// deviceNumbers is what a row is charged on a GPU, in float64s, with so many dense numbers and indexed entries:
// no less than the row itself, or than the scratch memory of any graph. benchmarks/gpu/h100 holds the graphs to it.
func deviceNumbers(dense, indexed, outputs int) int {
	const vectors = 4 // With a value for each output.
	return dense + indexed*(2+outputs/4) + vectors*outputs
}

// ScratchBytes is what a block is charged for one call on a GPU.
func (s Shape) ScratchBytes(outputs int) float64 {
	const (
		tables    = 6        // With a value for each coefficient.
		workspace = 40 << 20 // That of cuBLAS, which is 32 MiB on an H100.
	)
	indexed := (s.Segments*s.Width + s.Rows - 1) / s.Rows
	return 8*(float64(s.Rows)*float64(deviceNumbers(s.Dense, indexed, outputs))+tables*float64(s.Columns*outputs)) + workspace
}
