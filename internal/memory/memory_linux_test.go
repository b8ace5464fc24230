package memory

import (
	"io/fs"
	"maps"
	"math"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sys/unix"
)

const (
	v2Mount     = "30 25 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	v1Mounts    = "31 25 0:27 / /cg/cpu rw - cgroup cgroup rw,cpu\n32 25 0:28 / /cg/memory rw - cgroup cgroup rw,memory\n"
	v1Unlimited = "9223372036854771712\n"
	machineFree = 1024 * 1000
)

type fakeFiles map[string]string

func (f fakeFiles) system() fstest.MapFS {
	system := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:  4000 kB\nMemAvailable:   1000 kB\n")}}
	for name, text := range f {
		system[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return system
}

func TestFreeIsTheLeastRoomUnderAnyLimit(t *testing.T) {
	for name, c := range map[string]struct {
		cgroup, mounts string
		files          fakeFiles
		want           float64
	}{
		"no cgroups": {"", "", nil, machineFree},
		"v2, no limit": {"0::/a\n", v2Mount, fakeFiles{
			"cg/a/memory.max": "max\n", "cg/a/memory.high": "max\n", "cg/a/memory.stat": "anon 100\n",
		}, machineFree},
		"v2, a limit above the free memory": {"0::/\n", v2Mount, fakeFiles{"cg/memory.max": "9000000\n"}, machineFree},
		"v2, in a namespace": {"0::/\n", v2Mount, fakeFiles{
			"cg/memory.max":  "9000\n",
			"cg/memory.stat": "inactive_anon 7\nanon_thp 7\nanon 1000\nfile 5000\nshmem 200\nslab_reclaimable 7\nslab_unreclaimable 30\nsec_pagetables 7\npagetables 4\n",
		}, 9000 - 1234},
		"v2, a service's own limit": {"0::/system.slice/a:b.service\n", v2Mount, fakeFiles{
			"cg/system.slice/memory.max": "max\n", "cg/system.slice/memory.stat": "anon 8000\n",
			"cg/system.slice/a:b.service/memory.max": "5000\n", "cg/system.slice/a:b.service/memory.stat": "anon 100\n",
		}, 4900},
		"v2, siblings fill a looser ancestor": {"0::/job/task\n", v2Mount, fakeFiles{
			"cg/job/memory.max": "9000\n", "cg/job/memory.stat": "anon 8000\n",
			"cg/job/task/memory.max": "5000\n", "cg/job/task/memory.stat": "anon 100\n",
		}, 1000},
		"v2, throttled": {"0::/a\n", v2Mount, fakeFiles{"cg/a/memory.max": "9000\n", "cg/a/memory.high": "3000\n"}, 3000},
		"v2, overfull":  {"0::/a\n", v2Mount, fakeFiles{"cg/a/memory.high": "3000\n", "cg/a/memory.stat": "anon 3100\n"}, 0},
		"v2, named in another namespace": {"0::/../b\n", v2Mount, fakeFiles{
			"cg/memory.max": "9000\n", "b/memory.max": "1\n", "cg/b/memory.max": "1\n",
		}, 9000},
		"v2, the mount that shows the most": {"0::/job/task\n", "29 25 0:26 /job/task /own rw - cgroup2 none rw\n30 25 0:26 / /all\\040groups rw - cgroup2 none rw\n", fakeFiles{
			"own/memory.max": "max\n", "all groups/job/memory.max": "7000\n", "all groups/job/task/memory.max": "max\n",
		}, 7000},
		"v1, no limit": {"4:memory:/\n", v1Mounts, fakeFiles{"cg/memory/memory.limit_in_bytes": v1Unlimited}, machineFree},
		"hybrid, a job's limit": {"0::/other\n5:cpu:/other\n4:memory:/job/step\n", v2Mount + v1Mounts, fakeFiles{
			"cg/memory/job/memory.limit_in_bytes":      "9000\n",
			"cg/memory/job/memory.stat":                "rss 0\nhierarchical_memory_limit 9000\ntotal_cache 5000\ntotal_rss_huge 7\ntotal_rss 2000\ntotal_shmem 300\n",
			"cg/memory/job/step/memory.limit_in_bytes": v1Unlimited,
			"cg/memory/job/step/memory.stat":           "hierarchical_memory_limit 9000\ntotal_rss 100\n",
		}, 6700},
		"hybrid, memory in v2": {"5:cpu:/\n0::/a\n", v1Mounts + v2Mount, fakeFiles{"cg/a/memory.max": "5000\n"}, 5000},
		"v1, a container under a hidden limit": {"4:cpu,memory:/pod/box\n", "32 25 0:28 /pod/box /cg ro - cgroup cgroup rw,cpu,memory\n", fakeFiles{
			"cg/memory.limit_in_bytes": v1Unlimited, "cg/memory.stat": "hierarchical_memory_limit 6000\ntotal_rss 100\n",
		}, 5900},
		"v1, a group within a container": {"4:memory:/box/a\n", "32 25 0:28 /box /cg ro - cgroup cgroup rw,memory\n", fakeFiles{
			"cg/memory.limit_in_bytes": "9000\n", "cg/a/memory.limit_in_bytes": "2000\n",
		}, 2000},
		"v1, a parent that leaves its children free": {"4:memory:/a/b\n", v1Mounts, fakeFiles{
			"cg/memory/a/memory.limit_in_bytes": "10\n", "cg/memory/a/memory.use_hierarchy": "0\n", "cg/memory/a/b/memory.limit_in_bytes": "2000\n",
		}, 2000},
	} {
		files := fakeFiles{"proc/self/cgroup": c.cgroup, "proc/self/mountinfo": c.mounts}
		maps.Copy(files, c.files)
		if got := newKernel(files.system()).free(unix.RLIM_INFINITY); got != c.want {
			t.Errorf("%s: %g bytes are free, want %g", name, got, c.want)
		}
	}
}

func TestFreeAllowsForTheAddressSpace(t *testing.T) {
	if got := newKernel(fakeFiles{"proc/self/status": "VmPeak:\t 9 kB\nVmSize:\t   2 kB\n"}.system()).free(5000); got != 5000-2048 {
		t.Errorf("%g bytes are free, want 2952", got)
	}
	if got := newKernel(fstest.MapFS{}).free(unix.RLIM_INFINITY); !math.IsInf(got, 1) {
		t.Errorf("without /proc, %g bytes are free; want no limit", got)
	}
}

type watchedFiles struct {
	files  fs.FS
	opened []string
}

func (w *watchedFiles) Open(name string) (fs.File, error) {
	w.opened = append(w.opened, name)
	return w.files.Open(name)
}

func TestOnlyUsageIsReadEveryTime(t *testing.T) {
	system := fakeFiles{
		"proc/self/cgroup": "0::/job/step/task\n", "proc/self/mountinfo": v2Mount,
		"cg/job/memory.max": "9000\n", "cg/job/memory.stat": "anon 1000\n", "cg/job/step/memory.max": "9000\n", "cg/job/step/task/memory.max": "max\n",
	}.system()
	watched := &watchedFiles{files: system}
	k := newKernel(watched)
	k.free(unix.RLIM_INFINITY)

	system["cg/job/memory.stat"].Data, watched.opened, k.expires = []byte("anon 3000\n"), nil, time.Now().Add(time.Hour)
	if got := k.free(unix.RLIM_INFINITY); got != 6000 || !slices.Equal(watched.opened, []string{"proc/meminfo", "cg/job/memory.stat"}) {
		t.Errorf("%g bytes are free, want 6000, after reading %q", got, watched.opened)
	}
	system["cg/job/memory.max"].Data, k.expires = []byte("5000\n"), time.Time{}
	if got := k.free(unix.RLIM_INFINITY); got != 2000 || slices.Contains(watched.opened, "proc/self/mountinfo") {
		t.Errorf("once resized, %g bytes are free, want 2000, after reading %q", got, watched.opened)
	}
}
