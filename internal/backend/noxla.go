//go:build !cgo

package backend

import "errors"

// HaveXLA reports whether this build can load a plugin.
const HaveXLA = false

func (b *Backend) startXLA() error {
	return errors.New("this program was built without cgo; build it again with CGO_ENABLED=1 and a C compiler")
}
