/* A glvnd vendor that is NVIDIA's in all but the list of devices: that one it rewrites, when a
 * renderer asks, so that any index the renderer may pick is the process's GPU.
 * selector.py writes the table and mirrors these rules; docs/placement.md explains them. */
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Ask for the oldest versions, so that a build on a new glibc loads in an old image. */
#if defined(__GLIBC__) && defined(__x86_64__)
__asm__(".symver dlopen,dlopen@GLIBC_2.2.5\n.symver dlsym,dlsym@GLIBC_2.2.5");
#elif defined(__GLIBC__) && defined(__aarch64__)
__asm__(".symver dlopen,dlopen@GLIBC_2.17\n.symver dlsym,dlsym@GLIBC_2.17");
#endif

enum { MOST = 64, ASKED_FOR = 10, EGL_DEVICE_UUID = 0x335C };
typedef struct { char uuid[41]; int egl; } Gpu;
typedef struct { void *before[3]; void *(*get_proc_address)(const char *); } Imports;
static void *(*vendor_proc)(const char *);
static unsigned (*vendor_devices)(int, void **, int *);

static const char *env(const char *name) { return getenv(name) ? getenv(name) : ""; }

static int whole_number(const char *text, char end) {
    size_t digits = strspn(text, "0123456789");
    return digits && digits < 10 && text[digits] == end ? (int)strtol(text, NULL, 10) : -1;
}

static int has_uuid(void *device, const char *uuid) {
    unsigned (*query)(void *, int, int, void *, int *) = vendor_proc("eglQueryDeviceBinaryEXT");
    unsigned char raw[16];
    char text[41] = "GPU", *end = text + 3;
    if (!query || !query(device, EGL_DEVICE_UUID, 16, raw, &(int){0})) return 0;
    for (int i = 0; i < 16; i++) end += sprintf(end, i % 2 || i == 2 || i > 10 ? "%02x" : "-%02x", raw[i]);
    return !strcmp(text, uuid);
}

/* Fills gpus in CUDA's unmasked order. Returns 0 unless the table is whole and fits the devices. */
static int read_table(Gpu *gpus, void **devices, int listed) {
    char text[MOST * 96] = "", *next, file[32];
    int fd = open(env("EGL_DOCTOR_TABLE"), O_RDONLY | O_NONBLOCK | O_CLOEXEC), count, expected, used;
    if (fd < 0 || (read(fd, text, sizeof text - 1) < 1) | close(fd)) return 0;
    unsigned sum = 5381, stated = (unsigned)strtoul(text, &next, 10);
    for (const char *c = next; *c; c++) sum = sum * 33 + (unsigned char)*c;
    if (sum != stated || sscanf(next, "%3d %3d%n", &count, &expected, &used) != 2) return 0;
    if (expected != listed || count < 1 || count > MOST) return 0;
    for (int i = 0, place[2], named; i < count; i++) {
        Gpu gpu = {"", -1};
        next += used;
        if (sscanf(next, "%40s %3d %3d %3d %1d %31s%n", gpu.uuid, place, place + 1, &gpu.egl, &named, file, &used) != 6) return 0;
        int at = place[!strcmp(env("CUDA_DEVICE_ORDER"), "PCI_BUS_ID")];
        if (at < 0 || at >= count || gpus[at].uuid[0] || gpu.egl >= listed) return 0;
        /* Access first: old drivers crash when asked about a GPU that a cgroup has since denied. */
        if (strcmp(file, "-") && access(file, R_OK | W_OK)) return 0;
        if (named && gpu.egl >= 0 && !has_uuid(devices[gpu.egl], gpu.uuid)) return 0;
        gpus[at] = gpu;
    }
    return count;
}

static int find_uuid(const char *prefix, size_t length, const Gpu *gpus, int count) {
    int found = -1, matches = 0;
    for (int i = 0; i < count; i++)
        if (!strncmp(prefix, "GPU-", 4) && !strncmp(prefix, gpus[i].uuid, length)) found = i, matches++;
    return matches == 1 ? found : -1;
}

static int ordinal_of(int gpu, const int *mask, int visible) {
    while (visible-- && mask[visible] != gpu) {}
    return visible;
}

static int read_mask(int *mask, int *by_uuid, const Gpu *gpus, int count) {
    const char *text = getenv("CUDA_VISIBLE_DEVICES"), *space = " \t\n\v\f\r";
    int visible = 0;
    for (; !text && visible < count; visible++) mask[visible] = visible;
    for (char *end; text; text = strchr(text, ','), text += !!text) {
        size_t length = strcspn(text += strspn(text, space), ",");
        while (length && strchr(space, text[length - 1])) length--;
        if (!visible) *by_uuid = !strncmp(text, "GPU-", 4);
        long gpu = strtol(text, &end, 10);
        if (*by_uuid || end == text) gpu = *by_uuid ? find_uuid(text, length, gpus, count) : -1;
        if (gpu < 0 || gpu >= count) break;
        if (ordinal_of((int)gpu, mask, visible) >= 0) return 0;
        mask[visible++] = (int)gpu;
    }
    return visible;
}

static int read_rank(void) {
    static const char *const names[] = {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK"};
    int rank = whole_number(env("EGL_DOCTOR_RANK"), '@');
    if (rank >= 0 && !strcmp(strchr(env("EGL_DOCTOR_RANK"), '@') + 1, env("LOCAL_RANK"))) return rank;
    for (int i = 0; i < 4; i++)
        if ((rank = whole_number(env(names[i]), 0)) >= 0) return rank;
    int tasks = whole_number(env("SLURM_STEP_NUM_TASKS"), 0), nodes = whole_number(env("SLURM_STEP_NUM_NODES"), 0);
    rank = whole_number(env("SLURM_LOCALID"), 0);
    return rank > 0 || (tasks > 1 && tasks > nodes) ? rank : -1;
}

/* Fills list with NVIDIA's indices, in the order to offer them. Returns 0 to leave theirs alone. */
static int choose(int *list, const Gpu *gpus, int count) {
    int mask[MOST], by_uuid = 0, visible = read_mask(mask, &by_uuid, gpus, count), length = 0;
    if (!visible) return 0;
    const char *choice = env("EGL_DOCTOR_GPU");
    int ordinal = whole_number(choice, 0), rank = read_rank();
    if (ordinal < 0) ordinal = ordinal_of(find_uuid(choice, strlen(choice), gpus, count), mask, visible);
    if (ordinal < 0 || ordinal >= visible) ordinal = rank < 0 ? -1 : rank % visible;
    int own = gpus[mask[ordinal < 0 ? 0 : ordinal]].egl;
    if (own < 0) return 0;
    for (int i = 0; i < ASKED_FOR; i++) {
        int gpu = !by_uuid && ordinal_of(i, mask, visible) >= 0 ? i : mask[i < visible ? i : 0];
        list[length++] = ordinal >= 0 || i == 0 || gpus[gpu].egl < 0 ? own : gpus[gpu].egl;
    }
    for (int i = 0; i < visible; i++)
        if (gpus[mask[i]].egl >= 0 && ordinal_of(gpus[mask[i]].egl, list, length) < 0) list[length++] = gpus[mask[i]].egl;
    return length;
}

static unsigned query_devices(int most, void **devices, int *count) {
    void *listed[MOST];
    Gpu gpus[MOST] = {{"", 0}};
    int list[ASKED_FOR + MOST], found = 0, length = 0;
    if (strcmp(env("EGL_DOCTOR_SELECTOR"), "off") && vendor_devices(MOST, listed, &found) && found < MOST)
        length = choose(list, gpus, read_table(gpus, listed, found));
    if (!length || !count || (devices && most < 1)) return vendor_devices(most, devices, count);
    *count = devices && most < length ? most : length;
    for (int i = 0; devices && i < *count; i++) devices[i] = listed[list[i]];
    return 1;
}

static void *get_proc_address(const char *name) {
    if (strcmp(name, "eglQueryDevicesEXT")) return vendor_proc(name);
    return (vendor_devices = vendor_proc(name)) ? (void *)query_devices : NULL;
}

unsigned __egl_Main(unsigned version, const void *exports, void *vendor, Imports *imports) {
    void *library = *env("EGL_DOCTOR_DRIVER") ? dlopen(env("EGL_DOCTOR_DRIVER"), RTLD_LAZY) : NULL;
    if (!library) library = dlopen("libEGL_nvidia.so.0", RTLD_LAZY);
    unsigned (*vendor_main)(unsigned, const void *, void *, Imports *) = library ? dlsym(library, "__egl_Main") : NULL;
    if (!vendor_main || vendor_main == __egl_Main || !vendor_main(version, exports, vendor, imports)) return 0;
    /* Only ABI 0 is known to keep the function where Imports has it. */
    if (version >> 16 == 0 && (vendor_proc = imports->get_proc_address)) imports->get_proc_address = get_proc_address;
    return 1;
}
