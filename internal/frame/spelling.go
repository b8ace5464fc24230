package frame

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
)

// settleSpellings looks at every column of levels for those that are probably gaps, or one number
// spelt in two ways. It returns a survey in which such spellings are one level.
func (p *Plan) settleSpellings(ctx context.Context, f *Frame, s *survey, rows Rows) (*survey, error) {
	columns := map[string]map[string]int{p.FoldColumn: s.Folds}
	for i, in := range p.inputs {
		if in.factor {
			columns[in.name] = s.Levels[i]
		}
	}
	for k, groups := range s.Clusters {
		columns[p.Clusters[k]] = groups
	}
	f.Editing.Synonyms = map[string]map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		if err := p.checkGapCodes(name, columns[name]); err != nil {
			return nil, err
		}
		merged, err := p.findSynonyms(f, name, columns[name])
		if err != nil {
			return nil, err
		} else if len(merged) > 0 {
			f.Editing.Synonyms[name] = merged
		}
	}
	if len(f.Editing.Synonyms) == 0 {
		return s, nil
	}
	return f.survey(ctx, rows)
}

// checkGapCodes refuses a label that is probably a gap, but could be data.
func (p *Plan) checkGapCodes(column string, counts map[string]int) error {
	var codes []string
	for level := range counts {
		if cell.GapCode(level) || cell.FailedFormula(level) {
			codes = append(codes, level)
		}
	}
	if codes == nil || slices.Contains(p.Categorical, column) {
		return nil
	}
	slices.Sort(codes)
	return setting.Errorf("%s: column %s has %s among its labels; pass {CSV.Missing} %s if that marks a gap, or name the column in {Config.Categorical} if it is a level",
		p.Header.Name, words.Quote(column), words.List(codes, 5), "'"+strings.Join(codes, ",")+"'")
}

// findSynonyms merges the spellings of a whole number in a column of numbers, as pandas leaves them
// when only some parts have gaps. Others, as 1.1 and 1.10, could be codes.
func (p *Plan) findSynonyms(f *Frame, column string, counts map[string]int) (merged map[string]string, err error) {
	spellings, allNumbers, allWhole := map[string][]string{}, true, true
	for level := range counts {
		if plain := cell.Plain(level); plain != level {
			spellings[plain] = append(spellings[plain], level)
		}
	}
	for plain, others := range spellings {
		if counts[plain] > 0 {
			others = append(others, plain)
		}
		slices.Sort(others)
		if spellings[plain] = others; len(others) == 1 {
			delete(spellings, plain)
		}
	}
	if len(spellings) == 0 {
		return nil, nil
	}
	isWhole := func(level string) bool { return !strings.Contains(cell.Plain(level), ".") }
	for level := range counts {
		_, isNumber := cell.Number(level, '.')
		allNumbers, allWhole = allNumbers && isNumber, allWhole && isNumber && isWhole(level)
	}
	if !allWhole && slices.Contains(p.Categorical, column) {
		return nil, nil
	}
	numbers, merged := slices.Sorted(maps.Keys(spellings)), map[string]string{}
	for _, plain := range numbers {
		if !allNumbers || !isWhole(plain) {
			return nil, speltTwice(p.Header.Name, column, spellings[plain][0], spellings[plain][1])
		}
		for _, spelling := range spellings[plain] {
			merged[spelling] = plain
		}
	}
	f.note("column %s spells a number in several ways, as in %s; each number is one level", words.Quote(column), words.List(spellings[numbers[0]], 3))
	return merged, nil
}

// mergeSynonyms recodes the rows in hand. Doing so twice changes nothing.
func mergeSynonyms(c *gather.Columns, synonyms map[string]map[string]string) {
	for k := range c.Kept {
		v := &c.Kept[k]
		if !v.Text || synonyms[v.Name] == nil {
			continue
		}
		codes := []int32{-1}
		for _, level := range v.Levels {
			codes = append(codes, v.Level(cmp.Or(synonyms[v.Name][level], level)))
		}
		for i, code := range v.Codes {
			v.Codes[i] = codes[code+1]
		}
	}
}

// checkSpelling refuses levels that differ only in case, spacing or width, or in how they write a
// number, which are nearly always one level.
func checkSpelling(file, column string, counts map[string]int) error {
	seen := map[string]string{}
	for _, level := range slices.Sorted(maps.Keys(counts)) {
		folded := strings.ToLower(strings.Join(strings.Fields(norm.NFKC.String(cell.Plain(level))), " "))
		if other, ok := seen[folded]; ok {
			return speltTwice(file, column, other, level)
		}
		seen[folded] = level
	}
	return nil
}

func speltTwice(file, column, one, other string) error {
	return setting.Errorf("%s: column %s has both %s and %s; spell them alike, or name the column in {Config.Categorical} to keep them apart",
		file, words.Quote(column), words.Quote(one), words.Quote(other))
}
