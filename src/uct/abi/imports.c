/* SPDX-License-Identifier: BSD-3-Clause */
/* The lists of imports. A function that is missing here fails the link. */
#include "uct/abi/imports.h"

/* clang-format off */
#define FROM_UCS(each) \
    each(ucs_async_add_timer) each(ucs_async_remove_handler) \
    each(ucs_async_set_event_handler) each(ucs_callbackq_init) \
    each(ucs_config_parser_set_default_values) each(ucs_config_release_nop) \
    each(ucs_config_sprintf_ulunits) each(ucs_config_sscanf_double) each(ucs_config_sscanf_hex) \
    each(ucs_config_sscanf_int) each(ucs_config_sscanf_memunits) \
    each(ucs_config_sscanf_range_spec) each(ucs_config_sscanf_ternary) \
    each(ucs_config_sscanf_time) each(ucs_config_sscanf_uint) each(ucs_config_sscanf_ulunits) \
    each(ucs_get_cpu_clocks_per_sec) each(ucs_log_dispatch) each(ucs_log_flush) \
    each(ucs_log_num_handlers) each(ucs_log_pop_handler) each(ucs_log_push_handler) \
    each(ucs_mpool_cleanup) each(ucs_mpool_grow) each(ucs_status_string) \
    each(ucs_string_buffer_appendf) each(ucs_string_buffer_cleanup) each(ucs_string_buffer_cstr) \
    each(ucs_string_buffer_init) each(ucs_vfs_obj_add_dir) each(ucs_vfs_obj_add_ro_file) \
    each(ucs_vfs_obj_add_sym_link) each(ucs_vfs_obj_remove) each(ucs_vfs_path_get_link) \
    each(ucs_vfs_path_read_file)

#define FROM_UCT(each) \
    each(uct_base_iface_progress_disable) each(uct_base_iface_progress_enable_cb) \
    each(uct_base_iface_query) each(uct_base_iface_t_init) each(uct_config_get) \
    each(uct_ep_create) each(uct_ep_destroy) each(uct_ep_get_address) each(uct_iface_close) \
    each(uct_iface_mpool_init) each(uct_iface_param_am_alignment) each(uct_iface_query) \
    each(uct_worker_create) each(uct_worker_destroy) each(uct_worker_progress_register_safe) \
    each(uct_worker_progress_unregister_safe)

#define FROM_VERBS(each) \
    each(_ibv_query_gid_ex) each(ibv_ack_async_event) each(ibv_ack_cq_events) \
    each(ibv_create_ah) each(ibv_create_comp_channel) each(ibv_create_cq) each(ibv_create_qp) \
    each(ibv_create_srq) each(ibv_dealloc_pd) each(ibv_dereg_mr) each(ibv_destroy_ah) \
    each(ibv_destroy_comp_channel) each(ibv_destroy_cq) each(ibv_destroy_qp) \
    each(ibv_destroy_srq) each(ibv_free_device_list) each(ibv_get_async_event) \
    each(ibv_get_cq_event) each(ibv_get_device_list) each(ibv_get_device_name) \
    each(ibv_modify_qp) each(ibv_query_device) each(ibv_query_ece) each(ibv_query_pkey) \
    each(ibv_query_port) each(ibv_reg_mr) each(ibv_reg_mr_iova2) each(ibv_set_ece) \
    each(mlx5dv_create_cq) each(mlx5dv_create_qp) each(mlx5dv_devx_alloc_uar) \
    each(mlx5dv_devx_create_event_channel) each(mlx5dv_devx_destroy_event_channel) \
    each(mlx5dv_devx_free_uar) each(mlx5dv_devx_general_cmd) each(mlx5dv_devx_get_event) \
    each(mlx5dv_devx_obj_create) each(mlx5dv_devx_obj_destroy) each(mlx5dv_devx_obj_modify) \
    each(mlx5dv_devx_qp_modify) each(mlx5dv_devx_qp_query) each(mlx5dv_devx_query_eqn) \
    each(mlx5dv_devx_subscribe_devx_event) each(mlx5dv_devx_umem_dereg) \
    each(mlx5dv_devx_umem_reg) each(mlx5dv_devx_umem_reg_ex) each(mlx5dv_init_obj) \
    each(ibv_get_device_guid) each(ibv_query_qp) each(mlx5dv_is_supported) each(mlx5dv_query_device)

FROM_UCS(RCX_IMPORT_STUB)
FROM_UCT(RCX_IMPORT_STUB)
FROM_VERBS(RCX_IMPORT_STUB)

const rcx_import_t rcx_ucs_imports[] = {FROM_UCS(RCX_IMPORT_ENTRY) {NULL, NULL}};
const rcx_import_t rcx_uct_imports[] = {FROM_UCT(RCX_IMPORT_ENTRY) {NULL, NULL}};
const rcx_import_t rcx_verbs_imports[] = {FROM_VERBS(RCX_IMPORT_ENTRY) {NULL, NULL}};
/* clang-format on */
