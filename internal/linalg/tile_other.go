//go:build !amd64

package linalg

const haveTile = false

func tile(*[3][4]float64, *[8]*float64, int) {}

func axpyStrips(*float64, float64, *float64, int) {}

func combineStrips(*float64, int, *float64, *int, *float64, int) {}

func prefetch(*float64, *int32, int) {}

func addFourDots(*[4]float64, *[4]*float64, *float64, int) {}
