/* SPDX-License-Identifier: BSD-3-Clause */
/* Firmware commands that report the adapter's capabilities. */
#include "sim/devx/query.h"

#include "sim/base/options.h"
#include "sim/nic/identity.h"
#include "sim/nic/qp.h"

enum capability_page {
    PAGE_GENERAL = 0,
    PAGE_ODP = 2,
    PAGE_ATOMIC = 3,
    PAGE_GENERAL_2 = 0x20,
};

struct capability {
    struct prm_field field;
    uint64_t value;
};

static void fill(uint8_t *page, const struct capability *capabilities, size_t count)
{
    for (size_t i = 0; i < count; i++)
        prm_set(page, capabilities[i].field, capabilities[i].value);
}

static unsigned log2_floor(uint64_t value)
{
    return value ? log2_ceil(value + 1) - 1 : 0;
}

static void fill_general(uint8_t *page, unsigned device)
{
    bool is_roce = port_is_roce((struct port){device, 1});
    bool has_tags = matches_tags(device);
    bool has_strides = has_tags && has_feature(FEATURE_MULTI_PACKET);
    bool has_dc = has_feature(FEATURE_DC);
    bool compresses = has_feature(FEATURE_CQE_COMPRESSION);
    bool has_indirect = has_feature(FEATURE_INDIRECT_KEYS);
    bool is_relaxed = has_feature(FEATURE_RELAXED_ORDERING);
    bool is_bonded = device_is_bonded(&sim_options, device);
    bool chooses_link = is_bonded || (is_roce && sim_options.profile->speed > SPEED_EDR);
    bool has_level_1 = has_feature(FEATURE_UNORDERED_RDMA);
    bool has_level_2 = has_feature(FEATURE_UNORDERED_SENDS);
    /* clang-format off */
    const struct capability capabilities[] = {
        {{0x020, 1}, has_feature(FEATURE_FORCED_ORDERING)}, /* hca_cap_2 */
        {{0x030, 16}, device},                            /* vhca_id */
        {{0x080, 8}, LOG_MAX_RECEIVES},                   /* log_max_srq_sz */
        {{0x088, 8}, LOG_MAX_SEND_BBS},                /* log_max_qp_sz */
        {{0x09b, 5}, log2_floor(sim_options.max_qps)},    /* log_max_qp */
        {{0x0a3, 1}, has_feature(FEATURE_ECE)},           /* ece */
        {{0x0ab, 5}, log2_floor(MAX_OBJECTS)},            /* log_max_srq */
        {{0x0c8, 8}, LOG_MAX_CQES},                       /* log_max_cq_sz */
        {{0x0db, 5}, log2_floor(sim_options.max_cqs)},    /* log_max_cq */
        {{0x0e8, 1}, is_relaxed},                         /* relaxed_ordering_write */
        {{0x0ea, 6}, log2_floor(sim_options.max_mkeys)},  /* log_max_mkey */
        {{0x100, 8}, has_indirect ? 4 : 0},               /* max_indirection */
        {{0x108, 1}, has_indirect},                       /* fixed_buffer_size */
        {{0x118, 1}, has_feature(FEATURE_ODP)},           /* umr_extended_translation_offset */
        {{0x11a, 6}, has_indirect ? 11 : 0},              /* log_max_klm_list_size */
        {{0x12a, 6}, has_dc ? LOG_MAX_READS : 0},         /* log_max_ra_req_dc */
        {{0x138, 1}, !is_roce},                           /* ooo_sl_mask */
        {{0x13a, 6}, has_dc ? LOG_MAX_READS : 0},         /* log_max_ra_res_dc */
        {{0x14a, 6}, LOG_MAX_READS},                      /* log_max_ra_req_qp */
        {{0x152, 1}, is_bonded},                          /* rts2rts_lag_tx_port_affinity */
        {{0x15a, 6}, LOG_MAX_READS},                      /* log_max_ra_res_qp */
        {{0x1a8, 1}, has_feature(FEATURE_DEVICE_MEMORY)}, /* device_memory */
        {{0x1ab, 5}, LOG_ACK_DELAY},                      /* local_ca_ack_delay */
        {{0x1b6, 2}, is_roce},                            /* port_type */
        {{0x1b8, 8}, sim_options.ports},                  /* num_ports */
        {{0x1c3, 5}, LOG_MAX_MESSAGE},                    /* log_max_msg */
        {{0x1c9, 1}, has_level_1 && has_dc},              /* dp_ordering_ooo_rw_dc */
        {{0x1ca, 1}, has_level_1},                        /* dp_ordering_ooo_rw_rc */
        {{0x1f8, 1}, chooses_link},                       /* init2_lag_tx_port_affinity */
        {{0x1fc, 4}, 1},                                  /* cqe_version */
        {{0x200, 1}, 1},                                  /* compact_address_vector */
        {{0x208, 1}, !has_indirect},                      /* umr_modify_atomic_disabled */
        {{0x215, 1}, 1},                                  /* sctr_data_cqe */
        {{0x21a, 1}, has_dc},                             /* dct */
        {{0x23c, 1}, has_feature(FEATURE_XRC)}, /* xrc */
        {{0x21d, 1}, is_roce},                            /* roce */
        {{0x21e, 1}, 1},                                  /* atomic */
        {{0x220, 1}, 1},                                  /* cq_oi */
        {{0x221, 1}, 1},                                  /* cq_resize */
        {{0x225, 1}, has_strides},                        /* ib_striding_wq_cq_first_indication */
        {{0x227, 1}, has_feature(FEATURE_ODP)},           /* pg */
        {{0x23d, 1}, 1},                                  /* ud */
        {{0x23f, 1}, 1},                                  /* rc */
        {{0x258, 8}, 12},                                 /* log_pg_sz */
        {{0x260, 1}, has_feature(FEATURE_BLUEFLAME)},     /* bf */
        {{0x26b, 5}, log2_floor(2UL * UAR_HALF_SIZE)},    /* log_bf_reg_size */
        {{0x276, 2}, is_bonded && has_dc},                /* lag_dct */
        {{0x278, 1}, chooses_link},                       /* lag_tx_port_affinity */
        {{0x27c, 4}, is_bonded ? BOND_LINKS : 0},         /* num_lag_ports */
        {{0x290, 16}, 1UL * MAX_SEGMENTS * SEGMENT_SIZE}, /* max_wqe_sz_sq */
        {{0x2b0, 16}, MAX_RECEIVE_WQE},                   /* max_wqe_sz_rq */
        {{0x2d0, 16}, 1UL * has_dc * MAX_SEGMENTS * SEGMENT_SIZE}, /* max_wqe_sz_sq_dc */
        {{0x32b, 5}, log2_floor(MAX_OBJECTS)},            /* log_max_pd */
        {{0x333, 1}, has_level_2 && has_dc},              /* dp_ordering_ooo_all_dc */
        {{0x334, 1}, has_level_2},                        /* dp_ordering_ooo_all_rc */
        {{0x380, 1}, 1},                                  /* basic_cyclic_rcv_wqe */
        {{0x383, 5}, log2_floor(MAX_OBJECTS)},            /* log_max_rmp */
        {{0x3a0, 1}, has_strides},                        /* ext_stride_num_range */
        {{0x3a9, 1}, has_feature(FEATURE_RELAXED_ONLY)},  /* mkc_order_write_after_write_ro_only */
        {{0x3db, 5}, LOG_MAX_RECEIVES},                   /* log_max_wq_sz */
        {{0x463, 5}, 16},                                 /* log_max_uctx */
        {{0x4c0, 32}, CLOCK_KHZ / 1000},                  /* device_frequency_mhz */
        {{0x4e0, 32}, CLOCK_KHZ},                         /* device_frequency_khz */
        {{0x5b0, 1}, compresses},                         /* enhanced_cqe_compression */
        {{0x5be, 1}, compresses},                         /* cqe_compression_128 */
        {{0x5bf, 1}, compresses},                         /* cqe_compression */
        {{0x5f0, 1}, has_tags},                           /* tag_matching */
        {{0x5f1, 1}, has_tags},                           /* rndv_offload_rc */
        {{0x5f2, 1}, has_tags && has_dc},                 /* rndv_offload_dc */
        {{0x5f3, 5}, has_tags ? LOG_MAX_TAGS : 0},        /* log_tag_matching_list_sz */
        {{0x5fb, 5}, has_tags ? log2_floor(MAX_OBJECTS) : 0}, /* log_max_xrq */
    };
    /* clang-format on */

    fill(page, capabilities, COUNT_OF(capabilities));
}

static void fill_atomic(uint8_t *page)
{
    bool in_host_order = has_feature(FEATURE_HOST_ORDER_ATOMICS);
    bool has_masked = has_feature(FEATURE_MASKED_ATOMICS);
    unsigned sizes = has_masked ? 4 | 8 : 8;
    unsigned pci_sizes = has_feature(FEATURE_PCI_ATOMICS) ? sizes / 4 : 0;
    const struct capability capabilities[] = {
        {{0x040, 2}, in_host_order},           /* atomic_req_8B_endianness_mode */
        {{0x046, 1}, in_host_order},           /* supported_atomic_req_8B_endianness_mode_1 */
        {{0x090, 16}, has_masked ? 0xf : 0x3}, /* atomic_operations */
        {{0x0b0, 16}, sizes},                  /* atomic_size_qp */
        {{0x0d0, 16}, sizes},                  /* atomic_size_dc, which UCX consults for RC too */
        {{0x280, 16}, pci_sizes},              /* fetch_add_pci_atomic */
        {{0x290, 16}, pci_sizes},              /* swap_pci_atomic */
        {{0x2a0, 16}, pci_sizes},              /* compare_swap_pci_atomic */
    };

    fill(page, capabilities, COUNT_OF(capabilities));
}

static void fill_odp(uint8_t *page)
{
    /* From the top: send, receive, write, read, atomic, and receive on a shared queue. */
    enum {
        DATAGRAMS = 0x31,
        EVERYTHING = 0x3f
    };
    const struct capability scheme[] = {
        {{0x080, 6}, EVERYTHING},                               /* rc_odp_caps */
        {{0x0c0, 6}, DATAGRAMS},                                /* ud_odp_caps */
        {{0x100, 6}, has_feature(FEATURE_DC) ? EVERYTHING : 0}, /* dc_odp_caps */
    };

    if (!has_feature(FEATURE_ODP))
        return;
    /* libmlx5 reads the first scheme, whichever is in use. */
    fill(page, scheme, COUNT_OF(scheme));
    if (has_feature(FEATURE_MEMORY_FAULTS)) {
        fill(page + 0x200 / 8, scheme, COUNT_OF(scheme));
        prm_set(page, PRM_FIELD(0x600, 1), 1); /* mem_page_fault */
    }
}

enum prm_status devx_query_capabilities(struct firmware_call *call)
{
    uint8_t *page = call->out + COMMAND_HEADER_SIZE;

    /* The low bit chooses between current and greatest values, which here are equal. */
    switch (prm_get(call->in, COMMAND_OP_MOD) >> 1) {
    case PAGE_GENERAL:
        fill_general(page, call->device);
        break;
    case PAGE_ATOMIC:
        fill_atomic(page);
        break;
    case PAGE_ODP:
        fill_odp(page);
        break;
    case PAGE_GENERAL_2:
        if (!has_feature(FEATURE_FORCED_ORDERING))
            return STATUS_BAD_PARAMETER;
        prm_set(page, PRM_FIELD(0x088, 1), 1); /* dp_ordering_force */
        break;
    default: /* Zeros, for the adapter has none of what the other pages list. */
        break;
    }
    return STATUS_OK;
}

enum prm_status devx_query_vport(struct firmware_call *call)
{
    const struct port port = {call->device, MAX(prm_get(call->in, PRM_FIELD(0x4c, 4)), 1)};
    uint64_t guid = device_guid(port.device);

    if (!port_exists(port.device, port.number) || port_is_roce(port))
        return STATUS_BAD_PARAMETER;

    const struct capability fields[] = {
        {{0x118, 4}, port_is_up(port) ? IBV_PORT_ACTIVE : IBV_PORT_DOWN},
        {{0x140, 64}, guid},                /* system_image_guid */
        {{0x180, 64}, guid + port.number},  /* port_guid */
        {{0x1c0, 64}, guid},                /* node_guid */
        {{0x2e0, 16}, port_lid(port)},      /* lid */
        {{0x290, 16}, port_adaptive_sls()}, /* ooo_sl_mask */
    };

    fill(call->out + COMMAND_HEADER_SIZE, fields, COUNT_OF(fields));
    return STATUS_OK;
}

enum prm_status devx_query_lag(struct firmware_call *call)
{
    const struct port port = {call->device, 1};
    const struct capability fields[] = {
        {{0x55, 3}, has_feature(FEATURE_BOND_HASH)}, /* port_select_mode */
        {{0x5d, 3}, 1},                              /* lag_state */
        {{0x74, 4}, bond_remap(port, 2)},            /* tx_remap_affinity_2 */
        {{0x7c, 4}, bond_remap(port, 1)},            /* tx_remap_affinity_1 */
    };

    if (port_is_bonded(port))
        fill(call->out, fields, COUNT_OF(fields));
    return STATUS_OK;
}
