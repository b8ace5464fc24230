package setting_test

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/glmx/glmx/internal/setting"
)

func TestEachReaderGetsItsOwnSpelling(t *testing.T) {
	for _, c := range []struct {
		err                 error
		inGo, onCommandLine string
		settings            []string
	}{
		{setting.Errorf("raise {Config.MaxIter}"), "raise Config.MaxIter", "raise --max-iter", []string{"Config.MaxIter"}},
		{setting.Errorf("{Config.L1Ratio}"), "Config.L1Ratio", "--l1-ratio", []string{"Config.L1Ratio"}},
		{setting.Errorf("{Config.Vcov none}"), `Config.Vcov = "none"`, "--vcov none", []string{"Config.Vcov"}},
		{setting.Errorf("{CSV.SkipLast 1}"), "CSV.SkipLast = 1", "--skip-last 1", []string{"CSV.SkipLast"}},
		{setting.Errorf("{CSV.SkipLast %d}", 3), "CSV.SkipLast = 3", "--skip-last 3", []string{"CSV.SkipLast"}},
		{setting.Errorf("{CSV.Decimal ','} or {CSV.Decimal '.'}"), "CSV.Decimal = ',' or CSV.Decimal = '.'", "--decimal , or --decimal .", []string{"CSV.Decimal"}},
		{setting.Errorf("{Config.Clusters|--cluster}"), "Config.Clusters", "--cluster", []string{"Config.Clusters"}},
		{setting.Errorf("give {theta|--theta}"), "give theta", "give --theta", nil},
		{setting.Errorf("or %s", setting.Phrase("use {Config.Firth}")), "or use Config.Firth", "or use --firth", []string{"Config.Firth"}},
		{setting.Errorf("column %s", "{Config.Firth}"), "column {Config.Firth}", "column {Config.Firth}", nil},
		{io.EOF, "EOF", "EOF", nil},
	} {
		flat := setting.Flatten(c.err)
		if c.err.Error() != c.inGo || flat.InGo != c.inGo || flat.OnCommandLine != c.onCommandLine || !slices.Equal(flat.Settings, c.settings) {
			t.Errorf("got %+v, want %q, %q and %q", *flat, c.inGo, c.onCommandLine, c.settings)
		}
	}
}

func TestWrappingKeepsBothFormsAndTheCause(t *testing.T) {
	inner := setting.Errorf("%w; check {CSV.Separator}", io.ErrUnexpectedEOF)
	err := fmt.Errorf("fold 2: %w", errors.Join(setting.Errorf("%w, or {Config.Features}", inner), inner))
	const want = "fold 2: unexpected EOF; check --separator, or --features\nunexpected EOF; check --separator"
	if got := setting.Flatten(err).OnCommandLine; got != want || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, want %q and its cause", got, want)
	}
}

func TestBothFormsCrossANetwork(t *testing.T) {
	var wire bytes.Buffer
	received := new(setting.Error)
	sent := setting.Flatten(fmt.Errorf("shard 3: %w", setting.Errorf("use {CSV.NoHeader}")))
	if err := errors.Join(gob.NewEncoder(&wire).Encode(sent), gob.NewDecoder(&wire).Decode(received)); err != nil {
		t.Fatal(err)
	}
	if flat := setting.Flatten(fmt.Errorf("job: %w", received)); flat.InGo != "job: shard 3: use CSV.NoHeader" || flat.OnCommandLine != "job: shard 3: use --no-header" {
		t.Errorf("got %+v", *flat)
	}
}
