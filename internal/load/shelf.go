package load

import (
	"slices"
	"sort"

	"github.com/glmx/glmx/internal/spill"
)

// A shelf holds the kept columns on the disk, cut into windows of rows, until they are finished.
type shelf struct {
	file    *spill.File
	rows    int // In every window but the last.
	windows []shelved
}

type shelved struct {
	first, rows, gapCount int
	numbers               []spill.Array[float64]
	codes                 []spill.Array[int32]
	gaps                  spill.Array[gap]
}

func newShelf(rows int) (*shelf, error) {
	file, err := spill.Create()
	return &shelf{file: file, rows: rows}, err
}

func (s *shelf) free() {
	if s != nil {
		s.file.Close()
	}
}

// put stores values, and returns where.
func put[T spill.Number](file *spill.File, values []T, failure *error) spill.Array[T] {
	array := spill.NewArray[T](file, len(values))
	if *failure == nil {
		*failure = array.Write(0, values)
	}
	return array
}

// fetch reads so many values into the memory of dst.
func fetch[T spill.Number](dst []T, array spill.Array[T], first, count int, failure *error) []T {
	if dst = slices.Grow(dst[:0], count)[:count]; *failure == nil {
		*failure = array.Read(first, dst)
	}
	return dst
}

// shelve moves the rows in hand to the disk, as far as they fill windows or are the last.
func (l *loader) shelve(last bool) error {
	err, done := l.builder.Flush(l.First+l.Rows, last), 0
	for l.Rows-done >= l.shelf.rows || last && done < l.Rows {
		w := shelved{first: l.First + done, rows: min(l.shelf.rows, l.Rows-done)}
		for _, k := range l.order {
			if request := l.Query.Columns[k]; request.Text {
				w.codes = append(w.codes, put(l.shelf.file, l.kept[request].Codes[done:][:w.rows], &err))
			} else {
				w.numbers = append(w.numbers, put(l.shelf.file, l.kept[request].Numbers[done:][:w.rows], &err))
			}
		}
		w.gapCount = sort.Search(len(l.gaps), func(i int) bool { return l.gaps[i].row() >= w.first+w.rows })
		w.gaps, l.gaps = put(l.shelf.file, l.gaps[:w.gapCount], &err), l.gaps[w.gapCount:]
		l.shelf.windows, done = append(l.shelf.windows, w), done+w.rows
	}
	if done > 0 {
		l.drop(done)
	}
	return err
}

// unshelve puts a window's rows in hand.
func (l *loader) unshelve(w shelved) (err error) {
	l.First, l.Rows, l.gaps = w.first, w.rows, fetch(l.gaps, w.gaps, 0, w.gapCount, &err)
	for _, k := range l.order {
		if request, values := l.Query.Columns[k], l.kept[l.Query.Columns[k]]; request.Text {
			values.Codes, w.codes = fetch(values.Codes, w.codes[0], 0, w.rows, &err), w.codes[1:]
		} else {
			values.Numbers, w.numbers = fetch(values.Numbers, w.numbers[0], 0, w.rows, &err), w.numbers[1:]
		}
	}
	return err
}
