/* SPDX-License-Identifier: BSD-3-Clause */
/* The version check, which touches no UCX structure, and the step from the loader to librcx. */
#include "uct/abi/loader/load.h"

#include "uct/abi/loader/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <uct/api/version.h>

#define WITHOUT_RCX "; carrying on without rcx\n"

typedef void get_version_t(unsigned *major, unsigned *minor, unsigned *patch);

static bool loaded;

/* Only libucp tells the version, and a UCT program need not have loaded it. */
static get_version_t *find_get_version(void)
{
    get_version_t *get_version = rcx_library_symbol("libucp", "ucp_get_version");

    if (get_version != NULL)
        return get_version;

    void *libucp =
        rcx_library_open_beside(rcx_library_symbol("libuct", "uct_iface_open"), "libucp.so.0");
    return libucp != NULL ? dlsym(libucp, "ucp_get_version") : NULL;
}

static bool ucx_matches(void)
{
    get_version_t *get_version = find_get_version();
    unsigned major;
    unsigned minor;
    unsigned patch;

    if (get_version == NULL) {
        fprintf(stderr, "rcx: cannot tell the UCX version: no libucp beside libuct" WITHOUT_RCX);
        return false;
    }
    get_version(&major, &minor, &patch);
    if (major != UCT_VERNO_MAJOR || minor != UCT_VERNO_MINOR) {
        fprintf(stderr, "rcx: built for UCX %d.%d, but this process uses UCX %u.%u.%u" WITHOUT_RCX,
                UCT_VERNO_MAJOR, UCT_VERNO_MINOR, major, minor, patch);
        return false;
    }
    if (rcx_library_symbol("libucs", "ucs_stats_node_alloc") != NULL) {
        fprintf(stderr, "rcx: this process uses a UCX built with --enable-stats" WITHOUT_RCX);
        return false;
    }
    return true;
}

static void load(void)
{
    if (!ucx_matches())
        return;

    void *librcx = rcx_library_open_beside(&loaded, "../librcx.so.0");
    rcx_entry_point_t *install = librcx != NULL ? rcx_library_entry_point(librcx) : NULL;
    if (install == NULL) {
        const char *reason = dlerror();

        fprintf(stderr, "rcx: %s" WITHOUT_RCX,
                reason != NULL ? reason : "librcx.so.0 is missing or damaged");
        return;
    }
    install();
    loaded = true;
}

bool rcx_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return loaded;
}
