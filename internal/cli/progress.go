package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/train"
)

// A progressLine is rewritten in place, and only on a terminal.
type progressLine struct {
	terminal io.Writer // Nil if there is none.
	next     time.Time
	shown    bool
}

func newProgressLine(w io.Writer) *progressLine {
	p := &progressLine{next: time.Now().Add(700 * time.Millisecond)} // Quick work needs none.
	if isTerminal(w) {
		p.terminal = w
	}
	return p
}

func (p *progressLine) update(state train.Progress) {
	if p.terminal == nil || time.Now().Before(p.next) {
		return
	}
	text := fmt.Sprintf("%s: %d of %d", state.Stage, state.Done, state.Total)
	switch state.Stage {
	case "reading":
		text = fmt.Sprintf("reading: %d rows", state.Done)
	case "fitting":
		text = fmt.Sprintf("fitting: iteration %d, objective %.10g", state.Done, state.Objective)
	}
	fmt.Fprint(p.terminal, "\r\x1b[K", layout.Plain(text))
	p.next, p.shown = time.Now().Add(100*time.Millisecond), true
}

func (p *progressLine) clear() {
	if p.shown {
		fmt.Fprint(p.terminal, "\r\x1b[K")
		p.shown = false
	}
}
