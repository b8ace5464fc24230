// Package spill keeps numbers in a temporary file that no exit can leave behind.
package spill

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"unsafe"
)

// A File is read and written at offsets, from any number of goroutines.
type File struct {
	file  *os.File
	named bool
	end   int64
}

// Folder is where files go: TMPDIR or else, on Linux, /var/tmp, since /tmp is often kept in memory.
func Folder() string {
	if info, err := os.Stat("/var/tmp"); runtime.GOOS == "linux" && os.Getenv("TMPDIR") == "" && err == nil && info.IsDir() {
		return "/var/tmp"
	}
	return os.TempDir()
}

// Create makes a file that only its owner can read, and removes its name at once, so that the
// system frees it however the process ends. Windows does not allow that, and there Close removes it.
func Create() (*File, error) {
	file, err := os.CreateTemp(Folder(), "glmx-*.spill")
	if err != nil {
		return nil, explain(err)
	}
	return &File{file: file, named: os.Remove(file.Name()) != nil}, nil
}

// Close frees the file. A nil one is fine.
func (f *File) Close() {
	if f == nil {
		return
	}
	if _ = f.file.Close(); f.named { // Nothing in it is wanted any more.
		_ = os.Remove(f.file.Name())
	}
}

// Write appends to a file that has no arrays.
func (f *File) Write(p []byte) (int, error) { return f.file.Write(p) }

// ReadAt reads what was written.
func (f *File) ReadAt(p []byte, at int64) (int, error) { return f.file.ReadAt(p, at) }

// A Number is what a file can hold.
type Number interface{ ~float64 | ~int32 | ~int64 }

func bytesOf[T Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// An Array is a place in a file, where values lie one after another.
type Array[T Number] struct {
	file *File
	at   int64
}

// NewArray reserves room for so many values. The last array of a file may grow past that.
// It is for one goroutine at a time.
func NewArray[T Number](f *File, length int) Array[T] {
	a := Array[T]{f, f.end}
	f.end = a.offset(length)
	return a
}

func (a Array[T]) offset(i int) int64 { return a.at + int64(i)*int64(unsafe.Sizeof(T(0))) }

// Write stores values from index i on.
func (a Array[T]) Write(i int, values []T) error {
	_, err := a.file.file.WriteAt(bytesOf(values), a.offset(i))
	return explain(err)
}

// Read fills values from index i on.
func (a Array[T]) Read(i int, values []T) error {
	_, err := a.file.file.ReadAt(bytesOf(values), a.offset(i))
	return explain(err)
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot keep the rows in %s: %w; set TMPDIR to a folder on a disk with room for them", Folder(), err)
}
