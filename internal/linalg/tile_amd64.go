package linalg

import "golang.org/x/sys/cpu"

var haveTile = cpu.X86.HasAVX2 && cpu.X86.HasFMA

// tile sets sums[s][r] to the inner product of rows[r] and rows[4+s], each n long. Meanwhile it fetches rows[7] into cache.
//
//go:noescape
func tile(sums *[3][4]float64, rows *[8]*float64, n int)

// axpyStrips is [Axpy] for a length that is a positive multiple of Strip.
//
//go:noescape
func axpyStrips(dst *float64, alpha float64, x *float64, length int)

// combineStrips is [Combine] for such a length, and one column or more.
//
//go:noescape
func combineStrips(dst *float64, length int, x *float64, starts *int, coef *float64, columns int)

// addFourDots adds to each sum the inner product of v and a column, each n long.
//
//go:noescape
func addFourDots(sums *[4]float64, columns *[4]*float64, v *float64, n int)

// prefetch asks for the lines of cache that hold x at so many indices, one or more.
//
//go:noescape
func prefetch(x *float64, indices *int32, count int)
