/* SPDX-License-Identifier: BSD-3-Clause */
/* The version check, which touches no UCX structure, and the step from the loader to librcx. */
#include "uct/abi/loader/load.h"

#include "uct/abi/compiler.h"
#include "uct/abi/entry.h"
#include "uct/abi/mode.h"
#include "uct/abi/release.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    MOST_COPIES = 16,
    REQUIRED_IN_VAIN = 125 /* the exit status, as `rcx run` has it for its own failures */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rcx_library_t *copies[MOST_COPIES];
static bool has_used_librcx;

/* libuct's call that got us here cannot be made to fail, so `require` ends the process. */
static RCX_PRINTF(1) void give_up(const char *format, ...)
{
    char reason[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    if (rcx_mode() != RCX_MODE_REQUIRE) {
        fprintf(stderr, "rcx: %s; carrying on without rcx\n", reason);
        return;
    }
    fprintf(stderr, "rcx: %s; ending the process, since RCX_MODE=require\n", reason);
    fflush(NULL);
    _exit(REQUIRED_IN_VAIN);
}

/* librcx keeps the state of one UCX, and the dynamic loader opens a file only once. */
static rcx_library_t *open_another_instance(const char *path, const char **problem)
{
    int original = open(path, O_RDONLY | O_CLOEXEC);
    int copy = original >= 0 ? memfd_create("librcx.so.0", MFD_CLOEXEC) : -1;
    ssize_t moved = copy >= 0 ? 1 : -1;
    char name[32];

    while (moved > 0)
        moved = sendfile(copy, original, NULL, INT_MAX);
    *problem = strerror(errno);
    close(original);
    if (moved < 0) {
        close(copy);
        return NULL;
    }

    /* The descriptor stays open, so that no later instance gets the same name. */
    snprintf(name, sizeof(name), "/proc/self/fd/%d", copy);
    rcx_library_t *librcx = dlopen(name, RTLD_LAZY);
    *problem = dlerror();
    return librcx;
}

static rcx_entry_point_t *entry_point_of(rcx_library_t *library)
{
    struct link_map *map;
    Dl_info info;

    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0 || dladdr(map->l_ld, &info) == 0)
        return NULL;

    const ElfW(Ehdr) *header = info.dli_fbase;
    return header->e_entry != 0 ? (rcx_entry_point_t *)(map->l_addr + header->e_entry) : NULL;
}

static rcx_entry_point_t *open_librcx(void)
{
    char path[PATH_MAX + 32];
    const char *problem = NULL;
    rcx_library_t *librcx;

    snprintf(path, sizeof(path), "%s/../librcx.so.0", rcx_library_folder(&lock).text);
    if (has_used_librcx) {
        librcx = open_another_instance(path, &problem);
    } else {
        librcx = dlopen(path, RTLD_LAZY);
        problem = dlerror();
    }
    has_used_librcx |= librcx != NULL;

    rcx_entry_point_t *enter = librcx != NULL ? entry_point_of(librcx) : NULL;
    if (enter == NULL)
        give_up("cannot load librcx: %s", problem != NULL ? problem : "it is damaged");
    return enter;
}

/* Only libucp tells the version, and a UCT program need not have loaded it. */
static bool read_version(const char *folder, unsigned version[3])
{
    rcx_path_name_t path = rcx_library_find_in(folder, "libucp");
    rcx_library_t *libucp = path.text[0] != '\0' ? dlopen(path.text, RTLD_LAZY) : NULL;
    void (*get_version)(unsigned *, unsigned *, unsigned *) =
        libucp != NULL ? dlsym(libucp, "ucp_get_version") : NULL;

    if (get_version != NULL)
        get_version(&version[0], &version[1], &version[2]);
    return get_version != NULL;
}

static void load(rcx_library_t *libuct, bool has_loaded_modules)
{
    rcx_path_name_t folder = rcx_library_folder(dlsym(libuct, "uct_iface_open"));
    rcx_objection_t objection = {"is not one that rcx serves, " RCX_UCX_RANGE};
    rcx_entry_outcome_t outcome = RCX_DECLINED;
    unsigned version[3];

    if (!read_version(folder.text, version)) {
        give_up("cannot tell the version of the UCX in %s, which has no libucp", folder.text);
        return;
    }
    if (rcx_release_is_known(version[0], version[1])) {
        rcx_entry_point_t *enter = open_librcx();

        if (enter == NULL)
            return;
        outcome = enter(&(rcx_host_t){libuct, version[1], has_loaded_modules}, &objection);
    }
    /* A UCX without InfiniBand is no news, unless rcx is required. */
    if (outcome == RCX_DECLINED ||
        (outcome == RCX_FOUND_NO_STOCK && rcx_mode() == RCX_MODE_REQUIRE))
        give_up("UCX %u.%u.%u in %s %s", version[0], version[1], version[2], folder.text,
                objection.text);
}

/* The handle stays open: rcx lives in UCX's lists, so UCX must not be unloaded under it. */
void rcx_load(rcx_library_t *libuct, bool has_loaded_modules)
{
    size_t place = 0;

    pthread_mutex_lock(&lock);
    while (place < MOST_COPIES && copies[place] != NULL && copies[place] != libuct)
        place++;
    if (place == MOST_COPIES) {
        give_up("this process has more than %d copies of UCX", MOST_COPIES);
    } else if (copies[place] != NULL) {
        dlclose(libuct);
    } else {
        if (place == 0 && rcx_mode() == RCX_MODE_UNKNOWN)
            fprintf(stderr, "rcx: RCX_MODE=%s is not on, off or require; using on\n",
                    getenv("RCX_MODE"));
        copies[place] = libuct;
        load(libuct, has_loaded_modules);
    }
    pthread_mutex_unlock(&lock);
}
