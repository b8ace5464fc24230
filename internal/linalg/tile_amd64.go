package linalg

import "golang.org/x/sys/cpu"

var haveTile = cpu.X86.HasAVX2 && cpu.X86.HasFMA

// tile sets sums[s][r] to the inner product of rows[r] and rows[4+s], each n long.
//
//go:noescape
func tile(sums *[3][4]float64, rows *[7]*float64, n int)
