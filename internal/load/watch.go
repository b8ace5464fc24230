package load

import files "github.com/glmx/glmx/internal/watch"

type watch struct{ files.Files }

func newWatch(paths []string) watch { return watch{files.New(paths...)} }

// ErrChanged says that a file was written to during a fit.
var ErrChanged = files.ErrChanged

func (w watch) check() error { return w.Check() }
