/* libnvidia-ml: enough for the real pynvml. It counts in PCI order and ignores the mask. */
#include <ctype.h>
#include <stdio.h>

#include "node.h"

#pragma GCC visibility push(default)

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NO_PERMISSION = 4, NOT_LOADED = 9, GPU_IS_LOST = 15 };
typedef struct {
    char legacy_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char id[32];
} PciInfo;

int nvmlInitWithFlags(unsigned flags) {
    record("nvml", WHOLE_NODE);
    return fault("nvml", WHOLE_NODE) ? NOT_LOADED : SUCCESS;
}

int nvmlShutdown(void) { return SUCCESS; }

const char *nvmlErrorString(int code) { return "Simulated error"; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = node()->count;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(int index, const Gpu **handle) {
    if (index < 0 || index >= node()->count) return INVALID_ARGUMENT;
    *handle = &node()->gpus[index];
    return fault("nvml", index) ? GPU_IS_LOST : (*handle)->denied ? NO_PERMISSION : SUCCESS;
}

int nvmlDeviceGetUUID(const Gpu *gpu, char *text, unsigned size) {
    snprintf(text, size, "%s", gpu->uuid);
    return SUCCESS;
}

int nvmlDeviceGetName(const Gpu *gpu, char *text, unsigned size) {
    snprintf(text, size, "%s", gpu->name);
    return SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(const Gpu *gpu, PciInfo *info) {
    snprintf(info->id, sizeof info->id, "0000%s", gpu->pci);
    for (char *each = info->id; *each; each++) *each = toupper(*each);
    return SUCCESS;
}

int nvmlDeviceGetMinorNumber(const Gpu *gpu, unsigned *minor) {
    *minor = gpu->minor;
    return SUCCESS;
}

int nvmlDeviceGetMigMode(const Gpu *gpu, unsigned *current, unsigned *pending) {
    *current = *pending = gpu->mig;
    return SUCCESS;
}
