/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What libuct exports to transports but does not declare in an installed header. Nothing here
 * depends on the version of the headers.
 */
#ifndef RCX_ABI_UCX_H
#define RCX_ABI_UCX_H

#include "uct/abi/compiler.h"
#include "uct/abi/release.h"
#include "uct/abi/table.h"

#include <stdbool.h>
#include <ucs/datastruct/list.h>
#include <ucs/datastruct/mpool.h>
#include <ucs/debug/log_def.h>
#include <ucs/type/class.h>
#include <uct/api/uct.h>

enum {
    RCX_FLUSH_FLAG_REMOTE = 1 << 1, /* no caller passes it before 1.14 */
    RCX_FEATURE_FLUSH_REMOTE = 1 << 6
};

/* A uct_worker_h, with what libuct keeps behind its queue of callbacks. */
typedef struct rcx_uct_worker rcx_uct_worker_t;

typedef struct {
    ucs_async_context_t *async;
    ucs_thread_mode_t thread_mode;
    ucs_list_link_t transport_data;
} rcx_worker_state_t;

static inline const rcx_worker_state_t *rcx_worker_state(const rcx_uct_worker_t *worker)
{
    return (const rcx_worker_state_t *)((const char *)worker + rcx_release.layout.callback_queue);
}

static inline uct_worker_h rcx_worker_handle(rcx_uct_worker_t *worker)
{
    return (uct_worker_h)worker;
}

typedef struct {
    uct_am_callback_t call;
    void *arg;
    uint32_t flags;
} rcx_am_handler_t;

typedef struct rcx_internal_ops rcx_internal_ops_t;

/* libuct's part of every interface. */
typedef struct {
    uct_iface_t public_part;
    const rcx_internal_ops_t *internal_ops;
    uct_md_h md;
    rcx_uct_worker_t *worker;
    rcx_am_handler_t am[UCT_AM_ID_MAX];
    uct_am_tracer_t tracer;
    void *tracer_arg;
    uct_error_handler_t on_error;
    void *on_error_arg;
    uint32_t on_error_flags;
    int progress_id;
    uint32_t progress_references;
    unsigned progress_flags;
    struct {
        unsigned count;
        uct_alloc_method_t methods[UCT_ALLOC_METHOD_LAST];
        ucs_log_level_t failure_level;
        size_t max_num_eps;
    } settings;
} rcx_uct_iface_t;

/* What uct_iface_config_table fills. */
typedef struct {
    uct_alloc_method_t *methods;
    unsigned method_count;
    _Alignas(8) int failure_level;
    size_t max_num_eps;
} rcx_uct_iface_config_t;

/* UCX 1.13 reads the first two fields alone. */
typedef struct {
    unsigned max_buffers;
    unsigned buffers_per_chunk;
    size_t max_chunk_size;
    double grow_factor;
} rcx_uct_pool_config_t;

/* How many more elements it may allocate. */
static inline unsigned rcx_pool_quota(const ucs_mpool_t *pool)
{
    return *(const unsigned *)((const char *)pool->data + rcx_release.layout.quota_in_pool);
}

typedef struct {
    char name[UCT_DEVICE_NAME_MAX];
    uct_device_type_t type;
    ucs_sys_device_t sys_device;
} rcx_uct_device_t;

typedef struct {
    char name[UCT_TL_NAME_MAX];
    ucs_status_t (*list_devices)(uct_md_h, rcx_uct_device_t **, unsigned *);
    ucs_status_t (*open)(uct_md_h, uct_worker_h, const uct_iface_params_t *,
                         const uct_iface_config_t *, uct_iface_h *);
    rcx_settings_entry_t settings;
    ucs_list_link_t room; /* for the link, which follows an entry of this version's size */
} rcx_uct_transport_t;

typedef void (*rcx_pool_init_t)(uct_iface_h iface, void *element, uct_mem_h memh);

/* The variables of the copy of UCX that rcx serves, and where to find what only some have. */
typedef struct {
    ucs_global_opts_t *options;
    ucs_list_link_t *components;
    rcx_table_t *iface_table;
    ucs_class_t *iface_class, *worker_class;
    rcx_library_t *ucs, *uct;
    /* Receiving calls these two, so they take no detour through a stub. */
    typeof(ucs_mpool_get) *pool_get;
    typeof(ucs_mpool_put) *pool_put;
} rcx_ucx_t;

extern __attribute__((visibility("hidden"))) rcx_ucx_t rcx_ucx;

/* For libucs's macros that log. */
#define ucs_global_opts (*rcx_ucx.options)

/* Comes first, after rcx_release_choose. Returns the name of a symbol that is missing, or NULL. */
const char *rcx_ucx_bind(rcx_library_t *libuct);

ucs_status_t uct_base_iface_t_init(rcx_uct_iface_t *, ucs_class_t *, int *, const uct_iface_ops_t *,
                                   const rcx_internal_ops_t *, uct_md_h, uct_worker_h,
                                   const uct_iface_params_t *, const rcx_uct_iface_config_t *);
void uct_base_iface_query(rcx_uct_iface_t *, uct_iface_attr_t *);
void uct_base_iface_progress_enable_cb(rcx_uct_iface_t *, ucs_callback_t, unsigned flags);
void uct_base_iface_progress_disable(uct_iface_h, unsigned flags);
ucs_status_t uct_iface_handle_ep_err(uct_iface_h, uct_ep_h, ucs_status_t);
ucs_status_t uct_iface_param_am_alignment(const uct_iface_params_t *, size_t size, size_t start,
                                          size_t payload, size_t *alignment, size_t *offset);
ucs_status_t uct_iface_mpool_init(rcx_uct_iface_t *, ucs_mpool_t *, size_t size, size_t offset,
                                  size_t alignment, const rcx_uct_pool_config_t *,
                                  unsigned default_growth, rcx_pool_init_t, const char *name);

/* Whether an interface opened with `params` would publish a flush key, were it stock's. */
static inline bool rcx_wants_remote_flush(const uct_iface_params_t *params)
{
    if (!rcx_release.has_flush_feature)
        return rcx_release.has_remote_flush;
    return !(params->field_mask & UCT_IFACE_PARAM_FIELD_FEATURES) ||
           (params->features & RCX_FEATURE_FLUSH_REMOTE);
}

static inline bool rcx_wants_puts(const uct_iface_params_t *params)
{
    return !(params->field_mask & UCT_IFACE_PARAM_FIELD_FEATURES) ||
           (params->features & UCT_IFACE_FEATURE_PUT);
}

/* For lines that the user has asked for by a setting, and that so ignore the log level. */
#define rcx_print(...)                                                                             \
    ucs_log_dispatch(__FILE__, __LINE__, __func__, UCS_LOG_LEVEL_PRINT,                            \
                     &ucs_global_opts.log_component, __VA_ARGS__)

RCX_INLINE void rcx_complete(uct_completion_t *comp, ucs_status_t status)
{
    if (status != UCS_OK && comp->status == UCS_OK)
        comp->status = status;
    if (--comp->count == 0)
        comp->func(comp);
}

#endif
