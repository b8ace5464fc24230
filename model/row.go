package model

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

// A RawRow describes the rows that a caller gave to the fit, in which a level is its own number.
type RawRow struct {
	Width  int   `json:"width"`
	Places []int `json:"places"` // Of each input.
}

func (m *Model) checkRaw() error {
	if m.Raw == nil {
		return nil
	}
	outside := func(place int) bool { return place < 0 || place >= m.Raw.Width }
	if m.Raw.Width > term.MaxColumns || len(m.Raw.Places) != len(m.Inputs) || slices.ContainsFunc(m.Raw.Places, outside) {
		return errors.New("the raw row does not match the inputs")
	}
	return nil
}

// levelIndex finds one input's levels.
type levelIndex struct {
	byText   term.LevelIndex
	byNumber map[float64]int // Only for raw rows.
}

func (m *Model) indexLevels() {
	m.levels = make([]levelIndex, len(m.Inputs))
	for i, input := range m.Inputs {
		if !input.Categorical() {
			continue
		}
		m.levels[i] = levelIndex{term.IndexLevels(input.Levels), map[float64]int{}}
		for index := 0; m.Raw != nil && index < len(input.Levels); index++ {
			if number, err := strconv.ParseFloat(input.Levels[index], 64); err == nil {
				m.levels[i].byNumber[number] = index
			}
		}
	}
}

// A rowRoom is borrowed memory for one row.
type rowRoom struct{ values []float64 }

var roomPool = sync.Pool{New: func() any { return new(rowRoom) }}

func (r *rowRoom) release() {
	if r != nil {
		roomPool.Put(r)
	}
}

// inputsOf returns a row's value for each input, or nil.
func (m *Model) inputsOf(x []float64) ([]float64, *rowRoom) {
	switch {
	case !m.ready || m.Raw == nil:
		return x, nil
	case len(x) != m.Raw.Width:
		return nil, nil
	}
	room := roomPool.Get().(*rowRoom)
	room.values = room.values[:0]
	for i, place := range m.Raw.Places {
		value := x[place]
		if byNumber := m.levels[i].byNumber; byNumber != nil && !math.IsNaN(value) {
			index, seen := byNumber[value]
			if value = float64(index); !seen {
				value = -1
			}
		}
		room.values = append(room.values, value)
	}
	return room.values, room
}

// Level returns the index of a level of the given input.
func (m *Model) Level(input int, level string) (index int, ok bool) {
	if input < 0 || input >= len(m.levels) {
		return 0, false
	}
	if spelt, ok := m.Inputs[input].Spellings[strings.TrimSpace(level)]; ok {
		level = spelt
	}
	return m.levels[input].byText.Find(level)
}

// Row turns raw values, given by name, into a row for scoring. A value is a number, a string or a
// bool, as decoded JSON has them. Names that the model does not use are ignored.
func (m *Model) Row(values map[string]any) ([]float64, error) {
	x := make([]float64, len(m.Inputs))
	if m.Raw != nil {
		x = make([]float64, m.Raw.Width)
	}
	for i, input := range m.Inputs {
		value := values[input.Name]
		if value == nil {
			return nil, fmt.Errorf("%s has no value", words.Quote(input.Name))
		}
		text, place := fmt.Sprint(value), i
		if v := reflect.ValueOf(value); v.CanFloat() {
			text = strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
		}
		if m.Raw != nil {
			place = m.Raw.Places[i]
		}
		if input.Categorical() {
			level, err := m.knownLevel(i, text)
			if err != nil {
				return nil, err
			}
			if m.Raw == nil {
				x[place] = float64(level)
				continue
			}
			text = input.Levels[level]
		}
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, fmt.Errorf("%s is %s, which is not a finite number", words.Quote(input.Name), words.Quote(text))
		}
		x[place] = number
	}
	return x, nil
}

func (m *Model) knownLevel(input int, text string) (int, error) {
	in := m.Inputs[input]
	if level, ok := m.Level(input, text); ok {
		return level, nil
	}
	if _, dropped := term.IndexLevels(in.Separated).Find(text); dropped {
		return 0, fmt.Errorf("%w: the level %s of %s was dropped as separated", ErrUndetermined, words.Quote(text), words.Quote(in.Name))
	}
	return 0, fmt.Errorf("%s has no level %s; %s", words.Quote(in.Name), words.Quote(text), words.Suggest(text, in.Levels))
}
