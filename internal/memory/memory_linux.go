package memory

import (
	"math"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

func free() float64 {
	limit := math.Inf(1)
	if kilobytes, ok := numberAfter("/proc/meminfo", "MemAvailable:"); ok {
		limit = kilobytes * 1024
	}
	if container, ok := numberAfter("/sys/fs/cgroup/memory.max", ""); ok {
		used, _ := numberAfter("/sys/fs/cgroup/memory.stat", "anon ")
		limit = min(limit, container-used)
	}
	var addressSpace unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &addressSpace) == nil {
		mapped, _ := numberAfter("/proc/self/status", "VmSize:")
		limit = min(limit, float64(addressSpace.Cur)-mapped*1024)
	}
	return max(limit, 0)
}

func numberAfter(path, label string) (float64, bool) {
	text, _ := os.ReadFile(path) // A missing file sets no limit.
	_, rest, _ := strings.Cut(string(text), label)
	for field := range strings.FieldsSeq(rest) {
		number, err := strconv.ParseFloat(field, 64)
		return number, err == nil
	}
	return 0, false
}

// PreferHugePages asks the kernel to back a large new array with huge pages: filling it then
// takes a page fault for every 2 MB, not for every 4 kB.
func PreferHugePages[T any](array []T) {
	size := uintptr(len(array)) * unsafe.Sizeof(*new(T))
	if size < 1<<20 {
		return
	}
	start := uintptr(unsafe.Pointer(unsafe.SliceData(array)))
	slack := start % uintptr(os.Getpagesize())
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start-slack, size+slack, unix.MADV_HUGEPAGE) // Only advice.
}
