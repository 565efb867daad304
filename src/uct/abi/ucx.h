/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What libuct exports to transports but does not declare in an installed header, and shims for the
 * public signatures that differ between the supported versions.
 */
#ifndef RCX_ABI_UCX_H
#define RCX_ABI_UCX_H

#include "uct/abi/compiler.h"

#include <stdbool.h>
#include <ucs/config/parser.h>
#include <ucs/datastruct/list.h>
#include <ucs/datastruct/mpool.h>
#include <ucs/debug/log_def.h>
#include <ucs/type/class.h>
#include <uct/api/uct.h>

#define RCX_UCX_MINOR UCT_VERNO_MINOR

/* Flags that an older UCX lacks are zero there. */
#ifndef UCT_IFACE_FLAG_INTER_NODE
#define UCT_IFACE_FLAG_INTER_NODE 0
#endif
#ifndef UCT_IFACE_FLAG_PUT_AM_ORDER
#define UCT_IFACE_FLAG_PUT_AM_ORDER 0
#endif

#if RCX_UCX_MINOR >= 14
#define RCX_FLUSH_FLAG_REMOTE UCT_FLUSH_FLAG_REMOTE
#define RCX_DEFAULT_ALLOC     "ALLOC=thp,mmap,heap"
#else
#define RCX_FLUSH_FLAG_REMOTE 0
#define RCX_DEFAULT_ALLOC     "ALLOC=huge,thp,md,mmap,heap"
#endif

/* What stock's DC does by default, and what its address may say. */
#if RCX_UCX_MINOR >= 18
#define RCX_DEFAULT_DCIS "32"
#else
#define RCX_DEFAULT_DCIS "8"
#endif
#define RCX_DC_ADDRESS_TELLS_OF_READS (RCX_UCX_MINOR >= 17)

/* No address says how a QP orders its data, so rcx must ask what stock of this version asks. */
#define RCX_STOCK_ASKS_FOR_ORDERING (RCX_UCX_MINOR >= 18)
#define RCX_STOCK_HAS_ECE           (RCX_UCX_MINOR >= 14)
#if RCX_UCX_MINOR >= 22
#define RCX_DEFAULT_ECE   "auto"
#define RCX_AUTO_ECE_WORD 0xfffffffe
#else
#define RCX_DEFAULT_ECE   "0"
#define RCX_AUTO_ECE_WORD 0xffffffff
#endif

/*
 * UCP fences before the message that ends a put rendezvous, except in 1.22. The next rendezvous
 * must not wait for that fence, so stock either never flags a put, or lets the message end it.
 */
#define RCX_SEND_LOOSENS_FENCE (RCX_UCX_MINOR != 22)
#define RCX_SEND_ENDS_FENCE    (RCX_UCX_MINOR >= 23)

/* What stock tells UCP, which must pick the same protocols for rcx. */
#if RCX_UCX_MINOR >= 14
#define RCX_DEFAULT_SEND_OVERHEAD "bcopy:5ns,cqe:20ns,db:40ns,wqe_fetch:350ns,wqe_post:40ns"
#else
#define RCX_DEFAULT_SEND_OVERHEAD "bcopy:0,cqe:0,db:0,wqe_fetch:0,wqe_post:40ns"
#endif

/* Whether PCI_RELAXED_ORDERING=y leaves a region without an ordered key. */
#define RCX_RELAXING_DROPS_ORDERED_KEYS (RCX_UCX_MINOR >= 23)

#if RCX_UCX_MINOR >= 21
#define RCX_EVENT_SPEED_CHANGE UCT_EVENT_SPEED_CHANGE
#else
#define RCX_EVENT_SPEED_CHANGE 0
#endif

#define RCX_STOCK_KNOWS_XDR (RCX_UCX_MINOR >= 20)

/* Whether a pool takes a chunk limit and a growth factor. */
#define RCX_POOLS_HAVE_GROWTH_SETTINGS (RCX_UCX_MINOR >= 14)

#if RCX_UCX_MINOR >= 17
#define RCX_PARSER_WITHOUT_DOC .doc = ucs_config_doc_nop,
#else
#define RCX_PARSER_WITHOUT_DOC
#endif

typedef struct {
    uct_worker_t public_part;
    ucs_async_context_t *async;
    ucs_thread_mode_t thread_mode;
} rcx_uct_worker_t;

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
    ucs_config_global_list_entry_t settings;
    ucs_list_link_t link;
} rcx_uct_transport_t;

typedef ucs_status_t (*rcx_md_open_t)(uct_component_h, const char *, const uct_md_config_t *,
                                      uct_md_h *);

typedef struct {
    char name[UCT_COMPONENT_NAME_MAX];
    void (*list_mds)(void);
    rcx_md_open_t md_open;
    void (*other_calls[RCX_UCX_MINOR >= 16 ? 5 : 4])(void);
    ucs_config_global_list_entry_t md_settings;
    ucs_config_global_list_entry_t cm_settings;
    ucs_list_link_t transports;
    ucs_list_link_t link;
} rcx_uct_component_t;

typedef void (*rcx_pool_init_t)(uct_iface_h iface, void *element, uct_mem_h memh);

extern ucs_list_link_t uct_components_list;
extern ucs_config_field_t uct_iface_config_table[];
extern ucs_class_t uct_base_iface_t_class;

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

static inline ucs_status_t rcx_read_settings(void *settings, ucs_config_global_list_entry_t *entry)
{
#if RCX_UCX_MINOR >= 15
    return ucs_config_parser_fill_opts(settings, entry, UCS_DEFAULT_ENV_PREFIX, 0);
#else
    return ucs_config_parser_fill_opts(settings, entry->table, UCS_DEFAULT_ENV_PREFIX,
                                       entry->prefix, 0);
#endif
}

static inline ucs_status_t rcx_change_setting(void *settings,
                                              const ucs_config_global_list_entry_t *entry,
                                              const char *name, const char *value)
{
#if RCX_UCX_MINOR >= 17
    return ucs_config_parser_set_value(settings, entry->table, entry->prefix, name, value);
#else
    return ucs_config_parser_set_value(settings, entry->table, name, value);
#endif
}

/* Whether an interface opened with `params` would publish a flush key, were it stock's. */
static inline bool rcx_wants_remote_flush(const uct_iface_params_t *params)
{
    (void)params;
#if RCX_UCX_MINOR >= 15
    return !(params->field_mask & UCT_IFACE_PARAM_FIELD_FEATURES) ||
           (params->features & UCT_IFACE_FEATURE_FLUSH_REMOTE);
#else
    return RCX_FLUSH_FLAG_REMOTE != 0;
#endif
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
