/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens UCX's libraries and verbs, and imports the functions that the commands call. */
#include "tools/rcx/support/ucx.h"

#include "tools/rcx/support/outcome.h"
#include "uct/abi/import.h"
#include "uct/abi/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define FROM_UCX(each) \
    each(ucp_config_modify) each(ucp_config_read) each(ucp_config_release) each(ucp_ep_create) \
    each(ucp_ep_print_info) each(ucp_get_version) each(ucp_get_version_string) \
    each(ucp_init_version) each(ucp_request_free) each(ucp_tag_recv_nbx) each(ucp_tag_send_nbx) \
    each(ucp_worker_create) each(ucp_worker_progress) each(ucp_worker_query) \
    each(ucp_worker_release_address) each(ucs_async_context_create) \
    each(ucs_async_context_destroy) each(ucs_log_pop_handler) each(ucs_log_push_handler) \
    each(ucs_status_string) each(uct_component_query) each(uct_config_release) \
    each(uct_ep_check) each(uct_ep_connect_to_ep) each(uct_ep_create) each(uct_ep_destroy) \
    each(uct_ep_get_address) each(uct_iface_close) each(uct_iface_event_arm) \
    each(uct_iface_event_fd_get) each(uct_iface_get_address) each(uct_iface_get_device_address) \
    each(uct_iface_open) each(uct_iface_query) each(uct_iface_set_am_handler) each(uct_md_close) \
    each(uct_md_config_read) each(uct_md_iface_config_read) each(uct_md_mem_dereg) \
    each(uct_md_mem_reg) each(uct_md_mkey_pack) each(uct_md_open) each(uct_md_query) \
    each(uct_md_query_tl_resources) each(uct_mem_alloc) each(uct_query_components) \
    each(uct_release_component_list) each(uct_release_tl_resource_list) each(uct_rkey_unpack) \
    each(uct_worker_create) each(uct_worker_destroy)

#define FROM_VERBS(each) \
    each(ibv_alloc_pd) each(ibv_close_device) each(ibv_create_cq) each(ibv_create_qp) \
    each(ibv_dealloc_pd) each(ibv_destroy_cq) each(ibv_destroy_qp) each(ibv_free_device_list) \
    each(ibv_get_device_list) each(ibv_get_device_name) each(ibv_open_device) \
    each(ibv_port_state_str) each(ibv_query_device) each(ibv_query_gid) each(ibv_query_pkey) \
    each(ibv_query_port) each(mlx5dv_devx_general_cmd) each(mlx5dv_init_obj) \
    each(mlx5dv_is_supported) each(mlx5dv_open_device)

FROM_UCX(RCX_IMPORT_STUB)
FROM_VERBS(RCX_IMPORT_STUB)

static const rcx_import_t ucx_imports[] = {FROM_UCX(RCX_IMPORT_ENTRY) {NULL, NULL}};
static const rcx_import_t verbs_imports[] = {FROM_VERBS(RCX_IMPORT_ENTRY) {NULL, NULL}};
/* clang-format on */

#ifdef __x86_64__
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif

static char problem[2 * PATH_MAX];
static rcx_library_t *libucp;

/* From the bottom up, so that none of them finds a namesake elsewhere. */
static bool open_in(const char *folder)
{
    static const char *const stems[] = {"libucm", "libucs", "libuct", "libucp"};
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        const rcx_path_name_t path = rcx_library_find_in(folder, stems[i]);
        if (path.text[0] == '\0') {
            snprintf(problem, sizeof(problem), "%s has no %s", folder, stems[i]);
            return false;
        }
        /* A libucm that is bound at once needs libucs, and comes with that. */
        if ((libucp = dlopen(path.text, RTLD_LAZY | RTLD_GLOBAL)) == NULL && i > 0) {
            snprintf(problem, sizeof(problem), "%s", dlerror());
            return false;
        }
    }
    return true;
}

static bool open_named(const char *name)
{
    const bool is_library = strstr(basename(name), ".so") != NULL;
    const char *const places[] = {"", "/lib", "/lib64", ("/lib/" MULTIARCH)};
    char base[PATH_MAX];
    if (realpath(name, base) == NULL) {
        snprintf(problem, sizeof(problem), "there is no UCX in '%s': %m", name);
        return false;
    }
    if (is_library) {
        *strrchr(base, '/') = '\0';
    }
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char folder[PATH_MAX + 32];
        snprintf(folder, sizeof(folder), "%s%s", base, places[i]);
        if (rcx_library_find_in(folder, "libucp").text[0] != '\0') {
            return open_in(folder);
        }
    }
    snprintf(problem, sizeof(problem), "there is no UCX in '%s': it has no libucp", name);
    return false;
}

static bool open_usual(void)
{
    libucp = dlopen("libucp.so.0", RTLD_LAZY | RTLD_GLOBAL);
    if (libucp == NULL) {
        snprintf(problem, sizeof(problem), "no UCX is found (%s); name one with --ucx", dlerror());
    }
    return libucp != NULL;
}

const char *ucx_try_load(void)
{
    const char *named = getenv(UCX_VARIABLE);
    if (!(named != NULL && *named != '\0' ? open_named(named) : open_usual())) {
        return problem;
    }

    unsigned major, minor, patch;
    RCX_SYMBOL(libucp, ucp_get_version)(&major, &minor, &patch);
    if (!rcx_release_is_known(major, minor)) {
        snprintf(problem, sizeof(problem), "%s is of UCX %u.%u.%u, but rcx serves " RCX_UCX_RANGE,
                 ucx_library().text, major, minor, patch);
        return problem;
    }

    rcx_library_t *global = dlopen(NULL, RTLD_LAZY);
    rcx_release_choose(minor);
    const char *missing = rcx_import(global, ucx_imports) ?: rcx_tables_bind(global);
    if (missing != NULL) {
        snprintf(problem, sizeof(problem), "the UCX of %s lacks %s", ucx_library().text, missing);
    }
    return missing != NULL ? problem : NULL;
}

void ucx_load(void)
{
    if (ucx_try_load() != NULL) {
        fail("%s", problem);
    }
}

rcx_path_name_t ucx_library(void)
{
    return rcx_library_path(dlsym(libucp, "uct_iface_open"));
}

/* UCX's modules bring them in, and the same names then lead to the same libraries. */
bool ucx_load_verbs(void)
{
    uct_component_h *components;
    unsigned count;
    if (libucp != NULL && *problem == '\0' && uct_query_components(&components, &count) == UCS_OK) {
        uct_release_component_list(components);
    }
    rcx_library_t *libmlx5 = dlopen("libmlx5.so.1", RTLD_LAZY);
    return libmlx5 != NULL && rcx_import(libmlx5, verbs_imports) == NULL;
}
