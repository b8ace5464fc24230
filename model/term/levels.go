package term

import (
	"strings"
	"time"
)

// A LevelIndex finds a level by its text, allowing for the ways in which programs respell one:
// 2.0 for 2, as pandas writes a column with gaps, TRUE for true, and a date for its midnight.
type LevelIndex struct{ exact, respelled map[string]int }

// IndexLevels prepares to look up the given levels.
func IndexLevels(levels []string) LevelIndex {
	index := LevelIndex{make(map[string]int, len(levels)), map[string]int{}}
	for i, level := range levels {
		index.exact[level] = i
		if plain := respell(level); plain != level {
			index.respelled[plain] = i
		}
	}
	return index
}

// Find returns the level's index.
func (index LevelIndex) Find(level string) (int, bool) {
	if i, ok := index.exact[level]; ok {
		return i, true
	}
	plain := respell(strings.TrimSpace(level))
	if i, ok := index.exact[plain]; ok {
		return i, true
	}
	i, ok := index.respelled[plain]
	return i, ok
}

func respell(level string) string {
	if strings.EqualFold(level, "true") || strings.EqualFold(level, "false") {
		return strings.ToLower(level)
	}
	if len(level) >= len(time.DateTime) && level[4] == '-' { // A quick test, since most levels are no times.
		if moment, err := time.Parse(time.DateTime, strings.Replace(level, "T", " ", 1)); err == nil {
			return strings.TrimSuffix(moment.Format(time.DateTime+".999999999"), " 00:00:00")
		}
	}
	whole, fraction, found := strings.Cut(level, ".")
	if !found || whole == "" || strings.Trim(strings.TrimPrefix(whole, "-")+fraction, "0123456789") != "" {
		return level
	}
	return strings.TrimSuffix(whole+"."+strings.TrimRight(fraction, "0"), ".")
}
