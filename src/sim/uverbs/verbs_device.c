/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands on the device as a whole: contexts, queries, channels and UARs. */
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/nic/identity.h"
#include "sim/nic/tag.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/resources.h"

#include <errno.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <unistd.h>

#define MAX_STATIC_REGISTERS 512
#define WINDOW_FLAGS                                                                               \
    (IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_MEM_MGT_EXTENSIONS)
#define MAX_SGE          30
#define QUERY_HAS_OOO_DP (1 << 4) /* older headers lack it */

/* Tells libmlx5 how to turn a timestamp into the time of day. Strict mode has no page for it. */
static bool publish_clock(const struct context *context)
{
    struct mlx5_ib_clock_info clock = {
        .cycles = clock_ns(), .mult = 1, .mask = UINT64_MAX, .overflow_period = INT64_MAX};
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    clock.nsec = now.tv_sec * NS_PER_S + now.tv_nsec;
    return pwrite(context->fd, &clock, sizeof(clock),
                  (off_t)mmap_page(MLX5_IB_MMAP_CLOCK_INFO, MLX5_IB_CLOCK_INFO_V1) *
                      getpagesize()) == sizeof(clock);
}

static int allocate_context(struct context *context,
                            const struct mlx5_ib_alloc_ucontext_req_v2 *request,
                            struct mlx5_ib_alloc_ucontext_resp *response)
{
    bool has_uar_objects = request->lib_caps & MLX5_LIB_CAP_DYN_UAR;
    bool wants_devx = request->flags & MLX5_IB_ALLOC_UCTX_DEVX;

    if ((request->flags & ~MLX5_IB_ALLOC_UCTX_DEVX) || request->comp_mask)
        return EOPNOTSUPP;
    if ((wants_devx && !has_feature(FEATURE_DEVX)) || request->max_cqe_version < 1 ||
        (!has_uar_objects && !request->total_num_bfregs))
        return EINVAL;
    if (!has_uar_objects && request->total_num_bfregs > MAX_STATIC_REGISTERS)
        return ENOMEM;

    context->is_allocated = true;
    context->has_devx = wants_devx;
    if (!has_uar_objects)
        context->num_static_registers = roundup(request->total_num_bfregs, BLUEFLAME_PER_UAR);
    *response = (struct mlx5_ib_alloc_ucontext_resp){
        .comp_mask = has_feature(FEATURE_ECE) ? MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_ECE : 0,
        .qp_tab_size = 1 << 18,
        .bf_reg_size = has_feature(FEATURE_BLUEFLAME) ? 2 * UAR_HALF_SIZE : 0,
        .tot_bfregs = context->num_static_registers,
        .cache_line_size = 64,
        .max_sq_desc_sz = MAX_SEGMENTS * SEGMENT_SIZE,
        .max_rq_desc_sz = MAX_RECEIVE_WQE,
        .max_send_wqebb = 1 << LOG_MAX_SEND_BBS,
        .max_recv_wr = 1 << LOG_MAX_RECEIVES,
        .max_srq_recv_wr = 1 << LOG_MAX_RECEIVES,
        .num_ports = sim_options.ports,
        .response_length = sizeof(*response),
        .cqe_version = 1,
        .cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
        .clock_info_versions = publish_clock(context) << MLX5_IB_CLOCK_INFO_V1,
        .log_uar_size = log2_ceil(UAR_SIZE),
        .num_uars_per_page = 1,
        .num_dyn_bfregs = has_uar_objects ? 0 : MAX_DYNAMIC_REGISTERS,
    };
    return 0;
}

static int open_async_channel(struct context *context)
{
    struct channel *channel;

    if (context->async)
        return EOPNOTSUPP;
    channel = channel_new(CHANNEL_ASYNC);
    if (!channel)
        return errno;
    context->async = channel_get(channel);
    return 0;
}

static int get_context(const struct command *command)
{
    struct ib_uverbs_get_context_resp *response = command->response;
    struct context *context = command->context;
    int error = allocate_context(context, command->driver_request, command->driver_response);

    if (!error)
        error = open_async_channel(context);
    if (error)
        return error;
    response->async_fd = context->async->reader;
    response->num_comp_vectors = NUM_VECTORS;
    return 0;
}

static int get_context_method(struct method *method)
{
    const uint64_t core_support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;
    const uint32_t vectors = NUM_VECTORS;
    struct mlx5_ib_alloc_ucontext_req_v2 request;
    struct mlx5_ib_alloc_ucontext_resp response;
    int error;

    attribute_read(method, UVERBS_ATTR_UHW_IN, &request, sizeof(request));
    error = allocate_context(method->context, &request, &response);
    if (error)
        return error;
    attribute_write(method, UVERBS_ATTR_UHW_OUT, &response, sizeof(response));
    attribute_write(method, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, &vectors, sizeof(vectors));
    attribute_write(method, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, &core_support,
                    sizeof(core_support));
    return 0;
}

static int allocate_async_channel(struct method *method)
{
    int error = open_async_channel(method->context);

    if (!error)
        attribute_set_handle(method, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE,
                             method->context->async->reader);
    return error;
}

static int create_completion_channel(const struct command *command)
{
    struct ib_uverbs_create_comp_channel_resp *response = command->response;
    const struct channel *channel = channel_new(CHANNEL_COMPLETION);

    if (!channel)
        return errno;
    response->fd = channel->reader;
    return 0;
}

static int query_device(const struct command *command)
{
    const struct firmware_version *firmware = &sim_options.profile->firmware;
    unsigned device = command->context->device;

    *(struct ib_uverbs_query_device_resp *)command->response = (struct ib_uverbs_query_device_resp){
        .fw_ver =
            (uint64_t)firmware->major << 32 | (uint64_t)firmware->minor << 16 | firmware->patch,
        .node_guid = htobe64(device_guid(device)),
        .sys_image_guid = htobe64(device_guid(device)),
        .max_mr_size = UINT64_MAX,
        .page_size_cap = -(uint64_t)4096,
        .vendor_id = IEEE_VENDOR_ID,
        .vendor_part_id = sim_options.profile->pci_device_id,
        .max_qp = sim_options.max_qps,
        .max_qp_wr = 1 << LOG_MAX_SEND_BBS,
        .device_cap_flags = IBV_DEVICE_CHANGE_PHY_PORT | IBV_DEVICE_PORT_ACTIVE_EVENT |
                            IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
                            (has_feature(FEATURE_XRC) ? IBV_DEVICE_XRC : 0) |
                            (has_feature(FEATURE_WINDOWS) ? WINDOW_FLAGS : 0),
        .max_mw = has_feature(FEATURE_WINDOWS) ? sim_options.max_mkeys : 0,
        .max_sge = MAX_SGE,
        .max_sge_rd = MAX_SGE,
        .max_cq = sim_options.max_cqs,
        .max_cqe = (1 << LOG_MAX_CQES) - 1,
        .max_mr = sim_options.max_mkeys,
        .max_pd = MAX_OBJECTS,
        .max_qp_rd_atom = MAX_READS,
        .max_res_rd_atom = MAX_READS * sim_options.max_qps,
        .max_qp_init_rd_atom = MAX_READS,
        /* Verbs promise results in the host's order, so without that they offer no atomics. */
        .atomic_cap = has_feature(FEATURE_HOST_ORDER_ATOMICS) ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
        .max_ah = INT32_MAX,
        .max_srq = MAX_OBJECTS,
        .max_srq_wr = (1 << LOG_MAX_RECEIVES) - 1,
        .max_srq_sge = MAX_RECEIVE_WQE / SEGMENT_SIZE - 1,
        .max_pkeys = port_pkey_count((struct port){device, 1}),
        .local_ca_ack_delay = LOG_ACK_DELAY,
        .phys_port_cnt = sim_options.ports,
    };
    return 0;
}

static void describe_paging(struct ib_uverbs_ex_query_device_resp *response)
{
    const uint32_t messages =
        IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;

    response->odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
    response->odp_caps.per_transport_caps.ud_odp_caps = messages;
    response->odp_caps.per_transport_caps.rc_odp_caps =
        messages | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
}

static int query_device_extended(const struct command *command)
{
    struct ib_uverbs_ex_query_device_resp *response = command->response;
    struct mlx5_ib_query_device_resp *driver = command->driver_response;

    query_device(command);
    response->response_length = MIN(sizeof(*response), command->response_size);
    response->device_cap_flags_ex = response->base.device_cap_flags;
    response->timestamp_mask = INT64_MAX;
    response->hca_core_clock = CLOCK_KHZ;
    if (has_feature(FEATURE_DEVICE_MEMORY))
        response->max_dm_size = sim_options.dm_size;
    if (matches_tags(command->context->device))
        response->tm_caps = (struct ib_uverbs_tm_caps){
            .max_rndv_hdr_size = MAX_RENDEZVOUS_HEADER,
            .max_num_tags = (1 << LOG_MAX_TAGS) - 1,
            .flags = IBV_TM_CAP_RC,
            .max_ops = 1 << LOG_MAX_SEND_BBS,
            .max_sge = 1,
        };
    if (has_feature(FEATURE_DC))
        driver->flags = MLX5_IB_QUERY_DEV_RESP_FLAGS_SCAT2CQE_DCT;
    if (has_feature(FEATURE_UNORDERED_SENDS) && has_feature(FEATURE_FORCED_ORDERING))
        driver->flags |= QUERY_HAS_OOO_DP;
    if (has_feature(FEATURE_ODP))
        describe_paging(response);
    driver->response_length = MIN(sizeof(*driver), command->driver_response_size);
    return 0;
}

static uint64_t unused_uar_page(struct context *context)
{
    uint64_t page;

    /* Going on from the last one keeps the search short. */
    do
        page = mmap_page(MMAP_UAR_OBJECT, context->next_uar_index++ % (2 * MAX_UARS));
    while (context_find_uar(context, page));
    return page;
}

static int allocate_uar(struct method *method)
{
    uint64_t type = attribute_number(method, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE);
    bool is_blueflame = type == MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF;
    uint64_t page = unused_uar_page(method->context);
    const uint32_t length = getpagesize();
    const uint64_t offset = page * length;
    struct object *object;
    int error;

    if (type > MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC ||
        !has_feature(is_blueflame ? FEATURE_BLUEFLAME : FEATURE_NC_UAR))
        return EOPNOTSUPP;
    object = object_new(method->context, OBJECT_UAR, sizeof(struct uar));
    error = object ? resource_start_uar(object, page, is_blueflame) : ENOMEM;
    if (error)
        return error;

    attribute_set_handle(method, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, object->handle);
    attribute_write(method, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, &offset, sizeof(offset));
    attribute_write(method, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, &length, sizeof(length));
    attribute_write(method, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, &object->handle,
                    sizeof(object->handle));
    return 0;
}

static int destroy_uar(struct method *method)
{
    return command_destroy(method->context, OBJECT_UAR,
                           attribute_number(method, MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE), NULL);
}

const struct command_spec device_commands[] = {
    {IB_USER_VERBS_CMD_GET_CONTEXT, get_context, sizeof(struct ib_uverbs_get_context),
     sizeof(struct ib_uverbs_get_context_resp), false},
    {IB_USER_VERBS_CMD_QUERY_DEVICE, query_device, sizeof(struct ib_uverbs_query_device),
     sizeof(struct ib_uverbs_query_device_resp), false},
    {IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE, query_device_extended,
     sizeof(struct ib_uverbs_ex_query_device),
     offsetof(struct ib_uverbs_ex_query_device_resp, odp_caps), false},
    {IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, create_completion_channel,
     sizeof(struct ib_uverbs_create_comp_channel),
     sizeof(struct ib_uverbs_create_comp_channel_resp), false},
    {0},
};

const struct method_spec device_methods[] = {
    {UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, get_context_method, 2, 2, false},
    {UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC, allocate_async_channel, 1, 0,
     false},
    {MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC, allocate_uar, 0, 5, false},
    {MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY, destroy_uar, 0, 1, true},
    {0},
};
