/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks verbs, and then the firmware, for the adapter's capabilities. */
#include "uct/ib/mlx5/dev/caps.h"

#include "uct/abi/verbs.h"
#include "uct/ib/base/buffer_pool.h"
#include "uct/ib/mlx5/dev/prm.h"

#include <errno.h>
#include <infiniband/mlx5dv.h>

enum {
    GENERAL_CAPS_NOW = 0 << 1 | 1,
    ODP_CAPS_NOW = 2 << 1 | 1,
    ATOMIC_CAPS_NOW = 3 << 1 | 1,
    MORE_GENERAL_CAPS_NOW = 0x20 << 1 | 1
};
enum {
    PLAIN_OPERATIONS = 0x3,
    ALL_OPERATIONS = 0xf,
    BOTH_SIZES = 4 | 8
};

typedef struct {
    __be32 words[RCX_REPLY_CAP_SIZE / 4];
} reply_t;

/* Returns an errno. */
static int ask(const rcx_port_t *port, rcx_command_code_t code, rcx_field_t field, unsigned value,
               reply_t *reply, size_t reply_size)
{
    __be32 command[RCX_CMD_HEADER_SIZE / 4] = {0};

    rcx_field_set(command, CMD_OPCODE, code);
    rcx_field_set(command, field, value);
    memset(reply, 0, reply_size);
    return mlx5dv_devx_general_cmd(port->pd->context, command, sizeof(command), reply, reply_size);
}

/* PCI atomics number their sizes from 4 bytes up. */
static uint8_t pci_sizes(uint32_t bits)
{
    return bits << 2 & BOTH_SIZES;
}

static int query_atomics(const rcx_port_t *port, rcx_atomic_caps_t *atomics)
{
    reply_t reply;
    int error =
        ask(port, RCX_CMD_QUERY_HCA_CAP, CMD_OP_MOD, ATOMIC_CAPS_NOW, &reply, sizeof(reply));

    if (error != 0)
        return error;

    uint32_t operations = rcx_field_get(reply.words, CAP_ATOMIC_OPERATIONS);
    uint32_t sizes = rcx_field_get(reply.words, CAP_ATOMIC_SIZE_QP) & BOTH_SIZES;
    *atomics = (rcx_atomic_caps_t){
        .plain_sizes = (operations & PLAIN_OPERATIONS) == PLAIN_OPERATIONS ? 8 : 0,
        .masked_sizes = (operations & ALL_OPERATIONS) == ALL_OPERATIONS ? sizes : 0,
        .pci_add_sizes = pci_sizes(rcx_field_get(reply.words, CAP_FETCH_ADD_PCI_ATOMIC)),
        .pci_swap_sizes = pci_sizes(rcx_field_get(reply.words, CAP_COMPARE_SWAP_PCI_ATOMIC)),
        .host_order_64 = rcx_field_get(reply.words, CAP_ATOMIC_REQ_8B_ENDIANNESS_MODE) != 0,
    };
    return 0;
}

/* A virtual function may be refused these two; it then does without. */
static void query_port_extras(const rcx_port_t *port, const __be32 *general, rcx_caps_t *caps)
{
    reply_t reply;

    if (port->address.ethernet) {
        caps->qp_chooses_port = rcx_field_get(general, CAP_INIT2_LAG_TX_PORT_AFFINITY);
        if (!caps->qp_chooses_port ||
            ask(port, RCX_CMD_QUERY_LAG, CMD_OP_MOD, 0, &reply, RCX_CMD_HEADER_SIZE) != 0)
            return;
        caps->lag_mode =
            rcx_min(rcx_field_get(reply.words, LAG_PORT_SELECT_MODE), RCX_LAG_OTHERWISE);
        if (rcx_field_get(reply.words, LAG_STATE) != 0)
            caps->lag_ports = rcx_field_get(general, CAP_NUM_LAG_PORTS);
    } else if (rcx_field_get(general, CAP_OOO_SL_MASK) &&
               ask(port, RCX_CMD_QUERY_HCA_VPORT_CONTEXT, VPORT_PORT_NUM, port->number, &reply,
                   RCX_REPLY_VPORT_SIZE) == 0) {
        caps->knows_adaptive_sls = true;
        caps->adaptive_sls = rcx_field_get(reply.words, VPORT_OOO_SL_MASK);
    }
}

static void read_dc_caps(const __be32 *general, rcx_caps_t *caps)
{
    caps->max_reads = 1U << rcx_field_get(general, CAP_LOG_MAX_RA_REQ_DC);
    caps->short_av = rcx_field_get(general, CAP_COMPACT_ADDRESS_VECTOR);
    if (!rcx_field_get(general, CAP_RNDV_OFFLOAD_DC))
        caps->tag_list_size = 0;
}

/* libmlx5 marks the vector of an address handle as long where the adapter takes no other. */
static bool libmlx5_allows_short_av(const rcx_port_t *port)
{
    struct ibv_ah *handle = ibv_create_ah(
        port->pd, &(struct ibv_ah_attr){.dlid = port->address.lid, .port_num = port->number});
    struct mlx5dv_ah inside = {0};

    if (handle == NULL)
        return false;

    bool allows =
        mlx5dv_init_obj(&(struct mlx5dv_obj){.ah = {handle, &inside}}, MLX5DV_OBJ_AH) == 0 &&
        !(inside.av->dqp_dct & htobe32(MLX5_EXTENDED_UD_AV));
    ibv_destroy_ah(handle);
    return allows;
}

static rcx_ordering_level_t highest_ordering(const __be32 *general, rcx_service_t service)
{
    bool is_dc = service == RCX_SERVICE_DC;

    if (rcx_field_get(general, is_dc ? CAP_DP_ORDERING_OOO_ALL_DC : CAP_DP_ORDERING_OOO_ALL_RC))
        return RCX_UNORDERED_ALL;
    return rcx_field_get(general, is_dc ? CAP_DP_ORDERING_OOO_RW_DC : CAP_DP_ORDERING_OOO_RW_RC)
               ? RCX_UNORDERED_RDMA
               : RCX_ORDERED;
}

static bool can_force_ordering(const rcx_port_t *port, const __be32 *general)
{
    reply_t reply;

    return rcx_field_get(general, CAP_HCA_CAP_2) &&
           ask(port, RCX_CMD_QUERY_HCA_CAP, CMD_OP_MOD, MORE_GENERAL_CAPS_NOW, &reply,
               sizeof(reply)) == 0 &&
           rcx_field_get(reply.words, CAP_DP_ORDERING_FORCE);
}

/* The domain enables paging only if all its transports have it, and never beside level 2. */
static bool pages_by_qp(const rcx_port_t *port, const __be32 *general)
{
    enum {
        SEND = 0x8,
        SEND_WRITE_READ = 0xb
    };
    reply_t reply;

    if (!rcx_field_get(general, CAP_PG) ||
        !rcx_field_get(general, CAP_UMR_EXTENDED_TRANSLATION_OFFSET) ||
        highest_ordering(general, RCX_SERVICE_RC) == RCX_UNORDERED_ALL ||
        highest_ordering(general, RCX_SERVICE_DC) == RCX_UNORDERED_ALL ||
        ask(port, RCX_CMD_QUERY_HCA_CAP, CMD_OP_MOD, ODP_CAPS_NOW, &reply, sizeof(reply)) != 0)
        return false;

    uint32_t reliable = rcx_field_get(reply.words, CAP_RC_ODP_CAPS);
    if (rcx_field_get(general, CAP_DCT))
        reliable &= rcx_field_get(reply.words, CAP_DC_ODP_CAPS);
    return !rcx_field_get(reply.words, CAP_MEM_PAGE_FAULT) &&
           (reliable & SEND_WRITE_READ) == SEND_WRITE_READ &&
           (rcx_field_get(reply.words, CAP_UD_ODP_CAPS) & SEND);
}

static int query_firmware(const rcx_port_t *port, rcx_service_t service, bool has_paging,
                          rcx_caps_t *caps)
{
    reply_t reply;
    const __be32 *general = reply.words;
    int error =
        ask(port, RCX_CMD_QUERY_HCA_CAP, CMD_OP_MOD, GENERAL_CAPS_NOW, &reply, sizeof(reply));

    if (error == 0 && rcx_field_get(general, CAP_ATOMIC))
        error = query_atomics(port, &caps->atomics);
    if (error != 0)
        return error;

    caps->devx = true;
    caps->blueflame = rcx_field_get(general, CAP_BF);
    caps->receive_pool = rcx_field_get(general, CAP_LOG_MAX_RMP) != 0;
    caps->multi_packet = rcx_field_get(general, CAP_EXT_STRIDE_NUM_RANGE);
    caps->ece = rcx_field_get(general, CAP_ECE);
    caps->relaxed_keys_alone = rcx_field_get(general, CAP_MKC_ORDER_WRITE_AFTER_WRITE_RO_ONLY);
    caps->ordering = highest_ordering(general, service);
    caps->can_force_ordering = caps->ordering != RCX_ORDERED && can_force_ordering(port, general);
    caps->pages_by_qp = has_paging && pages_by_qp(port, general);
    if (rcx_field_get(general, CAP_ENHANCED_CQE_COMPRESSION))
        caps->compressed_sizes = rcx_field_get(general, CAP_CQE_COMPRESSION) * 64 |
                                 rcx_field_get(general, CAP_CQE_COMPRESSION_128B) * 128;
    if (service == RCX_SERVICE_DC)
        read_dc_caps(general, caps);
    query_port_extras(port, general, caps);
    return 0;
}

ucs_status_t rcx_caps_query(const rcx_port_t *port, rcx_service_t service, bool try_devx,
                            rcx_caps_t *caps, rcx_fault_t *fault)
{
    struct ibv_device_attr_ex device = {0};
    int error = ibv_query_device_ex(port->pd->context, NULL, &device);

    if (error != 0)
        return rcx_fail_call(fault, "ibv_query_device_ex", error, (rcx_demand_t){0});

    *caps = (rcx_caps_t){
        .supplies = {[RCX_SUPPLY_QPS] = device.orig_attr.max_qp,
                     [RCX_SUPPLY_CQS] = device.orig_attr.max_cq,
                     [RCX_SUPPLY_SRQS] = device.orig_attr.max_srq,
                     [RCX_SUPPLY_KEYS] = device.orig_attr.max_mr,
                     [RCX_SUPPLY_UAR_PAGES] = rcx_port_bar_size(port) / RCX_UAR_PAGE_SIZE,
                     [RCX_SUPPLY_DEVICE_MEMORY] = device.max_dm_size},
        .max_cq_entries = device.orig_attr.max_cqe + 1,
        .max_srq_entries = device.orig_attr.max_srq_wr + 1,
        .max_send_requests = device.orig_attr.max_qp_wr,
        .max_reads = device.orig_attr.max_qp_rd_atom,
        .tag_list_size = device.tm_caps.flags & IBV_TM_CAP_RC ? device.tm_caps.max_num_tags : 0,
        .verbs_place_directly = rcx_verbs_place_directly(port->pd->context, service),
        .has_windows = device.orig_attr.device_cap_flags & IBV_DEVICE_MEM_WINDOW_TYPE_2B,
        .lag_mode = RCX_LAG_OTHERWISE,
        .tag_header_size = device.tm_caps.max_rndv_hdr_size,
    };
    /* Verbs report atomics only on an adapter that replies in the host's byte order. */
    if (device.orig_attr.atomic_cap != IBV_ATOMIC_NONE) {
        caps->atomics = (rcx_atomic_caps_t){
            .plain_sizes = 8,
            .pci_add_sizes = pci_sizes(device.pci_atomic_caps.fetch_add) & 8,
            .pci_swap_sizes = pci_sizes(device.pci_atomic_caps.compare_swap) & 8,
            .host_order_64 = true,
        };
    }
    if (try_devx)
        caps->devx_error =
            query_firmware(port, service, device.odp_caps.general_caps & IBV_ODP_SUPPORT, caps);
    if (service == RCX_SERVICE_XRC)
        caps->tag_list_size = 0;
    if (service == RCX_SERVICE_DC && !caps->devx) {
        caps->tag_list_size = 0;
        caps->short_av = !port->address.ethernet && libmlx5_allows_short_av(port);
    }
    return UCS_OK;
}

ucs_status_t rcx_caps_fail_pool(const rcx_caps_t *caps, const char *what,
                                const rcx_uct_pool_config_t *pool, size_t buffer_size,
                                rcx_fault_t *fault)
{
    size_t bytes = rcx_buffer_pool_chunk_size(pool, buffer_size);
    char call[128] = "";

    rcx_append(call, sizeof(call), "allocating and registering %s", what);
    return rcx_fail_call(fault, call, ENOMEM, rcx_caps_demand(caps, RCX_SUPPLY_KEYS, bytes));
}
