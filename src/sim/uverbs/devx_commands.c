/* SPDX-License-Identifier: BSD-3-Clause */
/* The DEVX methods that pass commands to the firmware, or ask for numbers to put in them. */
#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/devx/dct.h"
#include "sim/devx/objects.h"
#include "sim/devx/qp.h"
#include "sim/devx/query.h"
#include "sim/nic/qp_state.h"
#include "sim/uverbs/command.h"
#include "sim/uverbs/command_log.h"
#include "sim/uverbs/devx_screen.h"
#include "sim/uverbs/resources.h"

#include <errno.h>
#include <stdlib.h>

#define SYNDROME_BASE 0x51000000 /* a failure's syndrome is this and its opcode */

struct devx_call {
    struct firmware_call firmware;
    struct context *context;
    struct object *object; /* that it acts on, or has made */
};

struct firmware_spec {
    enum prm_opcode opcode;
    enum prm_status (*run)(struct firmware_call *call);
    size_t in_size;
    enum object_type type;
    size_t body_size;
    enum feature feature;
};

/* A PD has nothing to set up. */
static enum prm_status succeed(__attribute__((unused)) struct firmware_call *call)
{
    return STATUS_OK;
}

static const struct firmware_spec firmware[] = {
    {OP_QUERY_HCA_CAP, devx_query_capabilities, 0x10, 0, 0, FEATURE_DEVX},
    {OP_QUERY_HCA_VPORT_CONTEXT, devx_query_vport, 0x10, 0, 0, FEATURE_DEVX},
    {OP_QUERY_LAG, devx_query_lag, 0x10, 0, 0, FEATURE_DEVX},
    {OP_ALLOC_PD, succeed, 0x10, OBJECT_PD, 0, FEATURE_DEVX},
    {OP_CREATE_MKEY, devx_create_mkey, 0x110, OBJECT_MKEY, sizeof(struct mkey),
     FEATURE_INDIRECT_KEYS},
    {OP_CREATE_CQ, devx_create_cq, 0x110, OBJECT_CQ, sizeof(struct cq), FEATURE_DEVX_QUEUES},
    {OP_QUERY_CQ, devx_query_cq, 0x10, OBJECT_CQ, 0, FEATURE_DEVX},
    {OP_CREATE_RMP, devx_create_rmp, 0x110, OBJECT_SRQ, sizeof(struct rq), FEATURE_DEVX_QUEUES},
    {OP_CREATE_XRQ, devx_create_xrq, 0x150, OBJECT_SRQ, sizeof(struct rq), FEATURE_DEVX_QUEUES},
    {OP_CREATE_QP, devx_create_qp, 0x110, OBJECT_QP, sizeof(struct qp), FEATURE_DEVX_QUEUES},
    {OP_RST2INIT_QP, devx_modify_qp, 0x110, OBJECT_QP, 0, FEATURE_DEVX},
    {OP_INIT2INIT_QP, devx_modify_qp, 0x110, OBJECT_QP, 0, FEATURE_DEVX},
    {OP_INIT2RTR_QP, devx_modify_qp, 0x110, OBJECT_QP, 0, FEATURE_DEVX},
    {OP_RTR2RTS_QP, devx_modify_qp, 0x110, OBJECT_QP, 0, FEATURE_DEVX},
    {OP_RTS2RTS_QP, devx_modify_qp, 0x110, OBJECT_QP, 0, FEATURE_DEVX},
    {OP_SQERR2RTS_QP, devx_modify_qp, 0x110, OBJECT_QP, 0, FEATURE_DEVX},
    {OP_2ERR_QP, devx_modify_qp, 0x10, OBJECT_QP, 0, FEATURE_DEVX},
    {OP_2RST_QP, devx_modify_qp, 0x10, OBJECT_QP, 0, FEATURE_DEVX},
    {OP_QUERY_QP, devx_query_qp, 0x10, OBJECT_QP, 0, FEATURE_DEVX},
    {OP_CREATE_DCT, devx_create_dct, 0x80, OBJECT_DCT, sizeof(struct qp),
     FEATURE_DC | FEATURE_DEVX_QUEUES},
    {OP_QUERY_DCT, devx_query_dct, 0x10, OBJECT_DCT, 0, FEATURE_DC},
    {OP_ARM_DCT_FOR_KEY_VIOLATION, devx_arm_dct, 0x10, OBJECT_DCT, 0, FEATURE_DC},
    {OP_SET_XRQ_DC_PARAMS_ENTRY, devx_set_xrq_dc_params, 0x30, OBJECT_SRQ, 0, FEATURE_DC},
};

static uint32_t number_of(const struct object *object)
{
    if (object_is_qp(object))
        return object->qp->number;
    return object->type == OBJECT_MKEY ? object->mkey->key >> 8 : object->handle;
}

static struct object *use(struct firmware_call *call, enum object_type type, uint32_t number)
{
    return object_use(OWNER_OF(call, struct devx_call, firmware)->object, type, number);
}

static bool use_pd(struct firmware_call *call, uint32_t number)
{
    return use(call, OBJECT_PD, number);
}

static const struct span *use_umem(struct firmware_call *call, uint32_t number)
{
    const struct object *umem = use(call, OBJECT_UMEM, number);

    return umem ? umem->span : NULL;
}

static struct uar *use_uar(struct firmware_call *call, uint32_t number)
{
    const struct object *uar = use(call, OBJECT_UAR, number);

    return uar ? uar->uar : NULL;
}

static struct cq *use_cq(struct firmware_call *call, uint32_t number)
{
    const struct object *cq = use(call, OBJECT_CQ, number);

    return cq ? cq->cq : NULL;
}

static struct rq *use_srq(struct firmware_call *call, uint32_t number)
{
    const struct object *srq = use(call, OBJECT_SRQ, number);

    return srq ? srq->rq : NULL;
}

static const struct object_finder finder = {use_pd, use_umem, use_uar, use_cq, use_srq};

/* Returns 0 or an errno. */
static int start(struct object *object)
{
    int error;

    switch (object->type) {
    case OBJECT_MKEY:
        return resource_start_mkey(object, object->mkey->key);
    case OBJECT_CQ:
        return resource_start_cq(object);
    case OBJECT_QP:
        return resource_start_qp(object);
    case OBJECT_DCT:
        error = resource_start_qp(object);
        return error ? error : qp_make_receptive(object->qp, &object->qp->attrs);
    case OBJECT_SRQ:
        resource_start_srq(object);
        return 0;
    default:
        return 0;
    }
}

/* Returns an errno if the kernel would refuse the command, and else leaves the firmware's word. */
static int execute(struct devx_call *call, enum devx_usage usage, enum prm_status *status)
{
    const uint8_t *in = call->firmware.in;
    size_t in_size = call->firmware.in_size;
    enum prm_opcode opcode = prm_get(in, COMMAND_OPCODE);
    const struct firmware_spec *spec = firmware;
    int error = opcode == OP_2ERR_QP || opcode == OP_2RST_QP ? 0 : command_admit(call->context);

    if (error)
        return error;
    error = devx_screen(in, usage, call->context->has_devx);
    if (error)
        return error;
    while (spec < firmware + COUNT_OF(firmware) && spec->opcode != opcode)
        spec++;
    if (spec == firmware + COUNT_OF(firmware))
        return EOPNOTSUPP;
    if (usage >= USE_MODIFY && (!call->object || call->object->type != spec->type ||
                                number_of(call->object) != prm_get(in, COMMAND_NUMBER)))
        return EINVAL;

    count(COUNTER_devx_commands);
    if (!has_feature(spec->feature) || in_size < spec->in_size) {
        *status = has_feature(spec->feature) ? STATUS_BAD_INPUT_LENGTH : STATUS_BAD_OPCODE;
        return 0;
    }
    if (usage == USE_CREATE) {
        size_t pieces = spec->type == OBJECT_MKEY ? devx_mkey_capacity(in, in_size) : 0;

        call->object = object_new(call->context, spec->type,
                                  spec->body_size + pieces * sizeof(struct mkey_entry));
        if (!call->object)
            return ENOMEM;
        call->object->is_devx = true;
    }
    call->firmware.body = call->object ? call->object->body : NULL;
    *status = spec->run(&call->firmware);
    if (usage == USE_CREATE && *status == STATUS_OK)
        *status = devx_status(start(call->object));
    if (usage == USE_CREATE && *status == STATUS_OK)
        prm_set(call->firmware.out, COMMAND_NUMBER, number_of(call->object));
    if (call->object && *status == STATUS_OK)
        command_log("devx", opcode, number_of(call->object), (struct logged){in, in_size},
                    (struct logged){0});
    return *status == STATUS_NOT_MODELLED ? EOPNOTSUPP : 0;
}

/* Every such method has the same attributes: a handle unless it is general, then in and out. */
static int pass_to_firmware(struct method *method, enum devx_usage usage)
{
    const uint16_t handle_id = MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE;
    const uint16_t in_id = handle_id + (usage != USE_GENERAL);
    uint8_t out[MAX_FIRMWARE_REPLY] = {0};
    size_t in_size = attribute_size(method, in_id);
    struct devx_call call = {
        .firmware = {.in_size = in_size,
                     .out = out,
                     .device = method->context->device,
                     .use = &finder},
        .context = method->context,
    };
    enum prm_status status = STATUS_OK;
    uint8_t *in;
    int error;

    if (in_size < COMMAND_HEADER_SIZE || attribute_size(method, in_id + 1) < COMMAND_HEADER_SIZE)
        return EINVAL;
    call.firmware.in = in = malloc(in_size);
    if (!in)
        return ENOMEM;
    attribute_read(method, in_id, in, in_size);
    if (usage >= USE_MODIFY)
        call.object = object_find_any(method->context, attribute_number(method, handle_id));
    error = method->error ? method->error : execute(&call, usage, &status);
    if (status != STATUS_OK) {
        prm_set(out, COMMAND_STATUS, status);
        prm_set(out, COMMAND_SYNDROME, SYNDROME_BASE | prm_get(in, COMMAND_OPCODE));
    }
    free(in);
    if (error)
        return error;

    attribute_write(method, in_id + 1, out, sizeof(out));
    if (usage == USE_CREATE && call.object)
        attribute_set_handle(method, handle_id, call.object->handle);
    return status == STATUS_OK ? 0 : EREMOTEIO;
}

static int general_command(struct method *method)
{
    return pass_to_firmware(method, USE_GENERAL);
}

static int create_object(struct method *method)
{
    return pass_to_firmware(method, USE_CREATE);
}

static int modify_object(struct method *method)
{
    return pass_to_firmware(method, USE_MODIFY);
}

static int query_object(struct method *method)
{
    return pass_to_firmware(method, USE_QUERY);
}

static int destroy_object(struct method *method)
{
    uint64_t handle = attribute_number(method, MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE);
    struct object *object = object_find_any(method->context, handle);

    if (!object || !object->is_devx)
        return object_lookup_error(method->context, handle);
    return object_destroy(object, NULL);
}

static int query_uar(struct method *method)
{
    uint32_t uar = resource_legacy_uar(
        method->context, true, attribute_number(method, MLX5_IB_ATTR_DEVX_QUERY_UAR_USER_IDX));

    if (!uar)
        return EINVAL;
    attribute_write(method, MLX5_IB_ATTR_DEVX_QUERY_UAR_DEV_IDX, &uar, sizeof(uar));
    return 0;
}

static int query_eqn(struct method *method)
{
    uint64_t vector = attribute_number(method, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC);
    const uint32_t eqn = FIRST_EQN + vector;

    if (vector >= NUM_VECTORS)
        return EINVAL;
    attribute_write(method, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, &eqn, sizeof(eqn));
    return 0;
}

/* Firmware commands are admitted once their opcode is known. */
const struct method_spec firmware_methods[] = {
    {MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER, general_command, 0, 2, true},
    {MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_QUERY_UAR, query_uar, 0, 2, false},
    {MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_QUERY_EQN, query_eqn, 0, 2, false},
    {MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE, create_object, 0, 3, true},
    {MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY, destroy_object, 0, 1, true},
    {MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_MODIFY, modify_object, 0, 3, true},
    {MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_QUERY, query_object, 0, 3, true},
    {0},
};
