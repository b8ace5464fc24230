// Command h100 compiles every graph of every kind of design and family for an H100, with no GPU.
// It fails on one that would loop, sort or scatter there, or take more scratch memory than its
// block was charged. It needs both plugins and a C compiler.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
)

var (
	only  = flag.String("run", "", "a regular expression that picks graphs by name")
	quick = flag.Bool("quick", false, "take only the graphs that read X, and each family on one design")
)

// A module is one graph, in StableHLO.
type module struct {
	name, text string
	charged    float64
}

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "glmx-h100-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	compiler, err := buildCompiler(ctx, scratch)
	if err != nil {
		return err
	}
	modules, err := listModules()
	if err != nil {
		return err
	} else if len(modules) == 0 {
		return errors.New("no graph has such a name")
	}
	faults := make([]error, len(modules))
	err = parallel.For(ctx, len(modules), func(_, i int) {
		if err := check(ctx, compiler, modules[i]); err != nil {
			faults[i] = fmt.Errorf("%s: %w", modules[i].name, err)
		}
	})
	if err := errors.Join(append(faults, err)...); err != nil {
		return err
	}
	fmt.Println(words.Count(len(modules), "graph"), "passed")
	return nil
}

func check(ctx context.Context, c compiler, m module) error {
	r, err := c.compile(ctx, m.text)
	if err != nil {
		return err
	}
	fmt.Printf("%-72s scratch %9s of %s\n", m.name, words.Bytes(r.scratch), words.Bytes(m.charged))
	switch {
	case r.banned != "":
		return fmt.Errorf("it compiles to a %s", r.banned)
	case r.scratch > m.charged:
		return fmt.Errorf("it takes %s of scratch memory, and its block was charged %s", words.Bytes(r.scratch), words.Bytes(m.charged))
	}
	return nil
}

// listModules builds each graph once, with XLA's CPU backend in the place of the card.
func listModules() (modules []module, err error) {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return nil, err
	}
	heard, err := listen()
	if err != nil {
		return nil, err
	}
	cpu, err := backend.Open(backend.CPU)
	if err != nil {
		return nil, err
	}
	gpu, restore := backend.StandIn(backend.H100, cpu.Engine)
	defer restore()
	seen := map[*backend.Program]bool{}
	for _, m := range models(gpu) {
		programs := objective.Programs(gpu, m.likelihood, m.shape, m.offset)
		for _, graph := range slices.Sorted(maps.Keys(programs)) {
			name, program := m.name+": "+graph, programs[graph]
			if seen[program] || !wanted.MatchString(name) || *quick && !slices.Contains(m.quickGraphs, graph) {
				continue
			}
			text, err := heard.moduleOf(program)
			if seen[program] = true; err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			modules = append(modules, module{name, text, m.shape.ScratchBytes(m.outputs)})
		}
	}
	return modules, nil
}
