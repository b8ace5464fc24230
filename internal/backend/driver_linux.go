//go:build cgo

package backend

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>

// Each function of NVIDIA's driver returns 0 if it succeeds. The driver numbers cards as XLA does.
static void *driver;
static int device;
#define CALL(name, parameters, ...) (dlsym(driver, name) && !((int (*) parameters)dlsym(driver, name))(__VA_ARGS__))

static size_t open_first_card(void) {
	size_t bytes = 0;
	driver = dlopen("libcuda.so.1", RTLD_NOW);
	return driver && CALL("cuInit", (unsigned), 0) && CALL("cuDeviceGet", (int *, int), &device, 0) &&
		CALL("cuDeviceTotalMem_v2", (size_t *, int), &bytes, device) ? bytes : 0;
}

static int attribute(int which) {
	int value = 0;
	return CALL("cuDeviceGetAttribute", (int *, int, int), &value, which, device) ? value : 0;
}

// It borrows the context that XLA has made. That is current on one thread, so all is in one call.
static long long free_bytes(void) {
	void *context;
	size_t free, total;
	long long answer = -1;
	if (!CALL("cuDevicePrimaryCtxRetain", (void **, int), &context, device)) return answer;
	if (CALL("cuCtxPushCurrent_v2", (void *), context)) {
		if (CALL("cuMemGetInfo_v2", (size_t *, size_t *), &free, &total)) answer = free;
		(void)CALL("cuCtxPopCurrent_v2", (void **), &context);
	}
	(void)CALL("cuDevicePrimaryCtxRelease_v2", (int), device);
	return answer;
}
*/
import "C"

import (
	"sync"

	"github.com/glmx/glmx/internal/memory"
)

// Attributes of a device, from CUdevice_attribute in cuda.h.
const (
	clockKilohertz       = 13
	multiprocessors      = 16
	isIntegrated         = 18
	memoryClockKilohertz = 36
	memoryBusBits        = 37
	float32PerFloat64    = 87
)

// ratedCard describes the first visible card, far sooner than XLA could start on it. It is not ok if no driver shows one.
var ratedCard = sync.OnceValues(func() (card Card, ok bool) {
	total := int64(C.open_first_card())
	if card = modestCard; total == 0 {
		return card, false
	}
	card.Memory = total
	of := func(attribute C.int) float64 { return float64(C.attribute(attribute)) }
	const lanes = 128 // Of float32 in a multiprocessor, each of which multiplies and adds. Older cards have half as many.
	if rate := of(multiprocessors) * 2 * lanes * 1e3 * of(clockKilohertz); rate*of(float32PerFloat64) > 0 {
		card.Flops = rate / of(float32PerFloat64)
	}
	if bandwidth := 2 * 1e3 * of(memoryClockKilohertz) * of(memoryBusBits) / 8; bandwidth > 0 { // Both edges of the clock carry data.
		card.Bandwidth = bandwidth
	}
	return card, true
})

// freeOf lowers a limit to what other programs have left of the card, once XLA has started on it.
func freeOf(limit int64) int64 {
	if _, ok := ratedCard(); !ok {
		return limit
	} else if C.attribute(isIntegrated) != 0 { // Unified memory is the host's own, which also holds the rows.
		return int64(min(memory.Available()/2, float64(limit)))
	} else if free := int64(C.free_bytes()); free >= 0 {
		return min(limit, free)
	}
	return limit
}
