//go:build cgo

package backend

/*
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The start of PJRT's table of functions. Its order is fixed: later versions only add to the end.
typedef struct {
	size_t size;
	void *extension;
	struct { size_t size; void *extension; int major, minor; } version;
	void *(*functions[])(void *arguments);
} pjrt_api;

enum { error_destroy = 0, description_kind = 26, device_description = 29, device_memory_stats = 34 };

typedef struct { size_t size; void *extension, *subject; } pjrt_call;

static bool succeeds(pjrt_api *api, int function, void *arguments) {
	pjrt_call failure = {sizeof failure, NULL, api->functions[function](arguments)};
	if (failure.subject) api->functions[error_destroy](&failure);
	return !failure.subject;
}

static size_t device_kind(pjrt_api *api, void *device, const char **name) {
	struct { pjrt_call call; void *description; } describe = {{sizeof describe, NULL, device}};
	if (!succeeds(api, device_description, &describe)) return 0;
	struct { pjrt_call call; const char *name; size_t length; } kind = {{sizeof kind, NULL, describe.description}};
	if (!succeeds(api, description_kind, &kind)) return 0;
	*name = kind.name;
	return kind.length;
}

static int64_t memory_limit(pjrt_api *api, void *device) {
	enum { bytes_limit = 3, room_for_more = 32 };
	struct {
		pjrt_call call;
		int64_t in_use;
		struct { int64_t value; bool is_set; } optional[room_for_more];
	} stats = {{sizeof stats, NULL, device}};
	if (!succeeds(api, device_memory_stats, &stats) || !stats.optional[bytes_limit].is_set) return 0;
	return stats.optional[bytes_limit].value;
}
*/
import "C"

import (
	"reflect"

	"github.com/gomlx/go-xla/compute/xla"

	"github.com/glmx/glmx/internal/parallel"
)

// askPlugin returns the name of the engine's device and the bytes that its allocator may take, or zeros.
// Go-xla wraps neither question, so its handles are read by reflection; a test ties this to its version.
func askPlugin(engine *xla.Backend) (name string, memory int64) {
	_ = parallel.Guard(func() error { // A program may build with a version whose fields differ.
		fields := reflect.ValueOf(engine).Elem()
		api := (*C.pjrt_api)(fields.FieldByName("plugin").Elem().FieldByName("api").UnsafePointer())
		device := fields.FieldByName("client").Elem().FieldByName("addressableDevices").Index(0).Elem().FieldByName("cDevice").UnsafePointer()
		var text *C.char
		length := C.device_kind(api, device, &text) //nolint:gocritic // It faults the check of pointers that cgo writes here.
		name, memory = C.GoStringN(text, C.int(length)), int64(C.memory_limit(api, device))
		return nil
	})
	return name, memory
}
