package load

import (
	"fmt"
	"math"

	sampling "github.com/glmx/glmx/internal/sample"

	"github.com/glmx/glmx/internal/words"
)

// holdOut moves a stratified share of the rows, which are all in hand, from Weight to held.
func (l *loader) holdOut(w *window) error {
	if l.Holdout == 0 || w.Count.Used == 0 {
		return nil
	}
	w.held = make([]float64, len(w.Weight))
	used := w.Count.Used
	for _, rows := range sampling.Strata(w.Y, w.Weight, len(w.classes), l.Seed) {
		for _, i := range rows[:max(0, min(int(math.Round(l.Holdout*float64(len(rows)))), len(rows)-1))] {
			w.held[i], w.Weight[i] = w.Weight[i], 0
			w.Count.Used--
		}
	}
	if w.Count.Used == used {
		return fmt.Errorf("a holdout of %g of %s holds none; raise it", l.Holdout, words.Count(used, "row"))
	}
	return nil
}

// releaseUnseen stops holding out the rows whose level is not known, and counts them.
func (w *window) releaseUnseen(index []int32) (count int) {
	for i, weight := range w.held {
		if weight > 0 && index[i] < 0 {
			w.held[i], count = 0, count+1
		}
	}
	return count
}
