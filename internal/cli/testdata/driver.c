// What glmx asks of NVIDIA's driver, for one card of 80 GB with FREE bytes free.
#include <stddef.h>

#ifndef UNIFIED
#define UNIFIED 0
#endif

static int is_current;

int cuInit(unsigned flags) { return flags; }
int cuDeviceGet(int *device, int ordinal) { *device = 7; return ordinal; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 80e9; return device != 7; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = UNIFIED; return which != 18 || device != 7; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &is_current; return device != 7; }
int cuDevicePrimaryCtxRelease_v2(int device) { return device != 7; }
int cuCtxPushCurrent_v2(void *context) { *(int *)context = 1; return 0; }
int cuCtxPopCurrent_v2(void **context) { is_current = 0; *context = &is_current; return 0; }
int cuMemGetInfo_v2(size_t *free, size_t *total) { *free = FREE; *total = 80e9; return !is_current; }
