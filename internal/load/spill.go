package load

import (
	"slices"
	"sort"

	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/spill"
	"github.com/glmx/glmx/internal/words"
)

// spilledColumns are the kept columns on the disk, cut into windows of rows, until they are encoded.
type spilledColumns struct {
	file     *spill.File
	rows     int // In every window but the last.
	windows  []spilledWindow
	complete bool
}

type spilledWindow struct {
	first, rows, gapCount int
	numbers               []spill.Array[float64]
	codes                 []spill.Array[int32]
	gaps                  spill.Array[frame.Gap]
}

// mustSpill reports whether so many rows are more than may stay in memory, and have not yet gone to the disk.
func (s *store) mustSpill(rows int) bool {
	return s.spilled == nil && rows > s.budget.residentRows(s.canStream())
}

// makeRoom looks at the budget again, for a table of about so many rows, and moves to the disk what should not stay in hand.
func (s *store) makeRoom(expected int, allRead bool) error {
	err := s.reserve(float64(max(s.rows, 1)) / float64(max(expected, 1)))
	if err == nil && s.mustSpill(s.rows) {
		err = s.spill(expected)
	}
	if err != nil || s.spilled == nil || s.spilled.complete {
		return err
	}
	return s.flush(allRead)
}

// spill has the rows go to the disk, since so many do not fit in memory.
func (s *store) spill(rows int) error {
	if !s.canStream() {
		remedy := setting.Phrase("use fewer columns ({Config.Features}) or fewer rows, or a larger machine")
		if s.spec.Memory > 0 {
			remedy = "raise {Config.Memory}, or use fewer columns ({Config.Features}) or fewer rows"
		}
		return setting.Errorf("%s needs all the rows in memory, but %s, at about %d rows, would take %s, and %s is available: %s",
			s.spec.InMemory, s.plan.Header.Name, rows, words.Bytes(float64(rows)*s.budget.rowBytes), words.Bytes(float64(s.budget.residentRows(false))*s.budget.rowBytes), remedy)
	}
	file, err := spill.Create()
	if err != nil {
		return err
	}
	blocks := max(1, s.budget.windowRows(rows, 8*usualWindow())/s.height)
	s.spilled, s.inHand = &spilledColumns{file: file, rows: blocks * s.height}, s.inHand.Unlabelled()
	s.inHand.Expected = s.spilled.rows
	return s.builder.Spill()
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

// flush moves the rows in hand to the disk, as far as they fill windows or are the last. Even no rows make one window.
func (s *store) flush(last bool) error {
	disk, hand := s.spilled, s.inHand
	disk.complete = last
	err, done := s.builder.Flush(s.rows, last), 0
	for hand.Rows-done >= disk.rows || last && (done < hand.Rows || disk.windows == nil) {
		w, gaps := spilledWindow{first: hand.First + done, rows: min(disk.rows, hand.Rows-done)}, hand.Copied.Gaps
		for _, column := range hand.Kept {
			if column.Text {
				w.codes = append(w.codes, put(disk.file, column.Codes[done:][:w.rows], &err))
			} else {
				w.numbers = append(w.numbers, put(disk.file, column.Numbers[done:][:w.rows], &err))
			}
		}
		w.gapCount = sort.Search(len(gaps), func(i int) bool { return gaps[i].Row() >= w.first+w.rows })
		w.gaps, hand.Copied.Gaps = put(disk.file, gaps[:w.gapCount], &err), gaps[w.gapCount:]
		disk.windows, done = append(disk.windows, w), done+w.rows
	}
	if done > 0 {
		hand.Drop(done)
	}
	return err
}

// read returns the window in the memory of another.
func (w spilledWindow) read(into *frame.Window) (_ *frame.Window, err error) {
	into.First, into.Rows, into.Copied.Gaps = w.first, w.rows, fetch(into.Copied.Gaps, w.gaps, 0, w.gapCount, &err)
	codes, numbers := w.codes, w.numbers
	for i := range into.Kept {
		if column := &into.Kept[i]; column.Text {
			column.Codes, codes = fetch(column.Codes, codes[0], 0, w.rows, &err), codes[1:]
		} else {
			column.Numbers, numbers = fetch(column.Numbers, numbers[0], 0, w.rows, &err), numbers[1:]
		}
	}
	return into.Unlabelled(), err
}
