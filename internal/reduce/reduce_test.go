package reduce_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/glmx/glmx/internal/reduce"
)

func TestSumsMerge(t *testing.T) {
	first := reduce.Sums{Sum: []float64{1, 2}, Max: []float64{-5, 3}}
	second := reduce.Sums{Sum: []float64{10, 20}, Max: []float64{-4, 1}, Groups: map[uint64][]float64{7: {1, 1}}}
	third := reduce.Sums{Sum: []float64{0, -1}, Max: []float64{-9, 2}, Groups: map[uint64][]float64{7: {2, 3}, 8: {4, 5}}}
	want := reduce.Sums{Sum: []float64{11, 21}, Max: []float64{-4, 3}, Groups: map[uint64][]float64{7: {3, 4}, 8: {4, 5}}}
	if got := first.Merge(second).Merge(third); !reflect.DeepEqual(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}

// A list merges by appending, and so shows the order.
type list []int

func (l list) Merge(other reduce.Answer) reduce.Answer { return append(l, other.(list)...) }

// A multiple answers with the part's number times itself, and fails on part 13.
type multiple int

var errUnlucky = errors.New("unlucky")

func (m multiple) Answer(_ context.Context, part int) (reduce.Answer, error) {
	if part == 13 {
		return nil, errUnlucky
	}
	return list{int(m) * part}, nil
}

type numbered struct{ parts, lanes int }

func (n numbered) Ask(ctx context.Context, questions ...reduce.Question[int]) ([]reduce.Answer, error) {
	busy := make([]atomic.Bool, n.lanes)
	return reduce.Over(ctx, questions, n.parts, n.lanes, func(lane, k int, use func(int) error) error {
		if busy[lane].Swap(true) {
			return errors.New("a lane has two parts under way")
		}
		defer busy[lane].Store(false)
		return use(k)
	})
}

func TestEachPartAnswersOnceInAFixedOrder(t *testing.T) {
	for _, rows := range []numbered{{1, 1}, {12, 1}, {12, 5}, {2, 5}} {
		first, err := reduce.Ask[list](t.Context(), rows, multiple(1))
		if sorted := slices.Compact(slices.Sorted(slices.Values(first))); err != nil || len(first) != rows.parts || len(sorted) != rows.parts {
			t.Fatalf("%+v: %v (%v)", rows, first, err)
		}
		for range 100 {
			both, err := rows.Ask(t.Context(), multiple(0), multiple(1))
			if err != nil || !reflect.DeepEqual(both, []reduce.Answer{make(list, rows.parts), first}) {
				t.Fatalf("%+v: %v (%v), after %v", rows, both, err, first)
			}
		}
	}
	if answers, err := (numbered{0, 3}).Ask(t.Context(), multiple(1)); answers != nil || err != nil {
		t.Errorf("no parts give %v (%v)", answers, err)
	}
}

func TestAPartsErrorEndsThePass(t *testing.T) {
	if _, err := reduce.Ask[list](t.Context(), numbered{20, 3}, multiple(1)); !errors.Is(err, errUnlucky) {
		t.Errorf("error %v", err)
	}
}
