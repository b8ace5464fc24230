package memory

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

var thisKernel = newKernel(os.DirFS("/"))

func free() float64 {
	var addressSpace unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &addressSpace) != nil {
		addressSpace.Cur = unix.RLIM_INFINITY
	}
	return thisKernel.free(addressSpace.Cur)
}

// A kernel reads /proc and the cgroups. A file that is missing sets no limit.
type kernel struct {
	files     fs.FS
	hierarchy func() cgroupHierarchy

	mutex   sync.Mutex
	limits  []cgroupLimit
	expires time.Time // A running container can be resized.
}

func newKernel(files fs.FS) *kernel {
	k := &kernel{files: files}
	k.hierarchy = sync.OnceValue(k.findHierarchy)
	return k
}

func (k *kernel) free(addressSpace uint64) float64 {
	room := math.Inf(1)
	if kilobytes, ok := numberAfter(k.read("proc/meminfo"), "MemAvailable:"); ok {
		room = kilobytes * 1024
	}
	for _, limit := range k.currentLimits() {
		room = min(room, limit.bytes-k.unreclaimable(limit.dir))
	}
	if addressSpace != unix.RLIM_INFINITY {
		mapped, _ := numberAfter(k.read("proc/self/status"), "VmSize:")
		room = min(room, float64(addressSpace)-mapped*1024)
	}
	return max(room, 0)
}

func (k *kernel) read(name string) string {
	text, _ := fs.ReadFile(k.files, strings.TrimPrefix(name, "/"))
	return string(text)
}

// A cgroupVersion says where a version of cgroups keeps its numbers.
type cgroupVersion struct {
	fileSystem    string
	limits        []statistic
	unreclaimable []string // In memory.stat, for a group with its descendants. The page cache gives way.
}

type statistic struct{ file, label string }

var (
	cgroupV1 = cgroupVersion{
		fileSystem: "cgroup",
		// The second also covers the ancestors that a container cannot see.
		limits:        []statistic{{"memory.limit_in_bytes", ""}, {"memory.stat", "hierarchical_memory_limit "}},
		unreclaimable: []string{"total_rss ", "total_shmem "},
	}
	cgroupV2 = cgroupVersion{
		fileSystem: "cgroup2",
		// Above the second a process is not killed, but slowed almost to a halt.
		limits:        []statistic{{"memory.max", ""}, {"memory.high", ""}},
		unreclaimable: []string{"anon ", "shmem ", "slab_unreclaimable ", "kernel_stack ", "pagetables ", "sock "},
	}
)

// A cgroupHierarchy is the groups whose limits hold for this process.
type cgroupHierarchy struct {
	cgroupVersion
	dirs []string // From the outermost to the process's own.
}

func (k *kernel) findHierarchy() cgroupHierarchy {
	version, group := k.ownGroup()
	mounts, _ := mountinfo.GetMountsFromReader(strings.NewReader(k.read("proc/self/mountinfo")), mountinfo.FSTypeFilter(version.fileSystem))
	found := cgroupHierarchy{cgroupVersion: version}
	for _, mount := range mounts {
		if mount.FSType == cgroupV2.fileSystem || listsMemory(mount.VFSOptions) {
			if dirs := k.groupsUnder(mount, group); len(dirs) > len(found.dirs) {
				found.dirs = dirs
			}
		}
	}
	return found
}

// ownGroup prefers version 1: where a machine has both, a controller that is listed there is absent from version 2.
func (k *kernel) ownGroup() (version cgroupVersion, group string) {
	for line := range strings.Lines(k.read("proc/self/cgroup")) {
		switch fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); {
		case len(fields) < 3:
		case listsMemory(fields[1]):
			return cgroupV1, fields[2]
		case fields[1] == "":
			group = fields[2]
		}
	}
	return cgroupV2, group
}

func listsMemory(list string) bool { return slices.Contains(strings.Split(list, ","), "memory") }

// groupsUnder lists the folders from the top of a mount down to a group. If the mount does not show
// the group, as when one was named in another cgroup namespace, its top stands for the container.
func (k *kernel) groupsUnder(mount *mountinfo.Info, group string) []string {
	dirs := []string{mount.Mountpoint}
	below, ok := strings.CutPrefix(group, strings.TrimSuffix(mount.Root, "/")+"/")
	if !ok || !fs.ValidPath(below) {
		return dirs
	}
	for name := range strings.SplitSeq(below, "/") {
		parent := dirs[len(dirs)-1]
		dir := path.Join(parent, name)
		if _, err := fs.Stat(k.files, strings.TrimPrefix(dir, "/")); err != nil {
			break
		}
		if k.read(path.Join(parent, "memory.use_hierarchy")) == "0\n" { // Version 1 lets a group leave its children free.
			dirs = nil
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

type cgroupLimit struct {
	dir   string
	bytes float64
}

// currentLimits leaves out a limit that is no lower than an ancestor's, which fills no later.
func (k *kernel) currentLimits() []cgroupLimit {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if time.Now().Before(k.expires) {
		return k.limits
	}
	k.limits, k.expires = nil, time.Now().Add(time.Second)
	hierarchy := k.hierarchy()
	lowest := float64(1 << 62) // Version 1 writes "none" as nearly 1<<63.
	for _, dir := range hierarchy.dirs {
		inherited := lowest
		for _, limit := range hierarchy.limits {
			if bytes, ok := numberAfter(k.read(path.Join(dir, limit.file)), limit.label); ok {
				lowest = min(lowest, bytes)
			}
		}
		if lowest < inherited {
			k.limits = append(k.limits, cgroupLimit{dir, lowest})
		}
	}
	return k.limits
}

func (k *kernel) unreclaimable(dir string) (total float64) {
	stat := k.read(path.Join(dir, "memory.stat"))
	for _, label := range k.hierarchy().unreclaimable {
		bytes, _ := numberAfter(stat, label)
		total += bytes
	}
	return total
}

// numberAfter reads the first line that starts with the label.
func numberAfter(text, label string) (float64, bool) {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, label); ok {
			field, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			number, err := strconv.ParseFloat(field, 64)
			return number, err == nil
		}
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
