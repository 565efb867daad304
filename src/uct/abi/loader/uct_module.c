/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The two ways into a process: as a preloaded library, and as a module that UCX 1.22 opens from
 * UCX_PLUGIN_PATH. It links with no UCX library, so a process without UCX is untouched.
 *
 * Preloaded, it stands in front of two calls that UCX's libraries make of libucs. An argument of
 * each points into the caller's own copy of UCX, which a public call could not promise.
 */
#include "uct/abi/auxiliary.h"
#include "uct/abi/compiler.h"
#include "uct/abi/loader/load.h"
#include "uct/abi/mode.h"

#include <stdlib.h>
#include <string.h>
#include <ucs/type/status.h>

RCX_EXPORT void ucs_load_modules(const char *framework, const char *modules, void *once,
                                 unsigned flags);
RCX_EXPORT int ucs_config_sscanf_allow_list(const char *text, void *list, const void *type);
RCX_EXPORT ucs_status_t ucs_module_global_init(void);
RCX_EXPORT const char *__asan_default_options(void); /* NOLINT(bugprone-reserved-identifier) */

/* What the dynamic loader would have bound the caller to, were we not there. */
static void *next_definition(const char *name, const void *in_caller)
{
    static const char of_libucm[] = "ucm_set_event_handler";
    void *function = dlsym(RTLD_NEXT, name);
    rcx_library_t *caller = function == NULL ? rcx_library_holding(in_caller) : NULL;

    if (caller == NULL)
        return function;

    /* libucm does not depend on libucs, which depends on it. */
    rcx_library_t *libucs =
        dlsym(caller, name) == NULL
            ? rcx_library_that_sees("libucs", of_libucm, dlsym(caller, of_libucm))
            : NULL;
    function = dlsym(libucs != NULL ? libucs : caller, name);
    if (libucs != NULL)
        dlclose(libucs);
    dlclose(caller);
    return function;
}

void ucs_load_modules(const char *framework, const char *modules, void *once, unsigned flags)
{
    typeof(ucs_load_modules) *load_modules = next_definition(__func__, once);

    load_modules(framework, modules, once, flags);
    if (strcmp(framework, "uct") != 0 || rcx_mode() == RCX_MODE_OFF)
        return;

    rcx_library_t *libuct = rcx_library_holding(once);
    if (libuct != NULL)
        rcx_load(libuct, true);
}

/* TLS is such a list, from a variable, a file or the program, and no other names a transport. */
int ucs_config_sscanf_allow_list(const char *text, void *list, const void *type)
{
    typeof(ucs_config_sscanf_allow_list) *read = next_definition(__func__, type);
    char *longer = rcx_mode() != RCX_MODE_OFF ? rcx_with_auxiliary_transport(text) : NULL;
    int answer = read(longer != NULL ? longer : text, list, type);

    free(longer);
    return answer;
}

/* Open MPI reads its settings before it calls UCX. */
__attribute__((constructor)) static void on_load(void)
{
    if (rcx_mode() != RCX_MODE_OFF)
        rcx_introduce_xrc_to_open_mpi(getenv("UCX_TLS"));
}

/* libucs calls this of each module that it opens, for each copy of UCX. */
ucs_status_t ucs_module_global_init(void)
{
    static const char anchor[] = "ucs_mpool_grow";
    rcx_library_t *libucs =
        rcx_mode() != RCX_MODE_OFF ? rcx_library_holding(__builtin_return_address(0)) : NULL;

    if (libucs == NULL)
        return UCS_OK;

    rcx_library_t *libuct = rcx_library_that_sees("libuct", anchor, dlsym(libucs, anchor));
    dlclose(libucs);
    if (libuct != NULL)
        rcx_load(libuct, false);
    return UCS_OK;
}

/* AddressSanitizer would refuse to follow a preloaded library. This one replaces none of its calls.
 */
__attribute__((no_sanitize("address", "undefined"))) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
