//go:build !cgo || !linux

package backend

func ratedCard() (card Card, ok bool) { return modestCard, false }

func freeOf(limit int64) int64 { return limit } //nolint:unused // Only a build with cgo starts a GPU.
