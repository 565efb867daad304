/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands for address handles. */
#include "sim/uverbs/command.h"

#include <errno.h>
#include <string.h>

/* libmlx5 asks only on RoCE, for the MAC address. Packets here are routed by GID. */
static int create_ah(const struct command *command)
{
    const struct ib_uverbs_create_ah *request = command->request;
    struct mlx5_ib_create_ah_resp *driver = command->driver_response;
    const struct port port = {command->context->device, request->attr.port_num};
    const struct path path = {.is_global = request->attr.is_global,
                              .sgid_index = request->attr.grh.sgid_index};
    struct object *object = object_new(command->context, OBJECT_AH, 0);

    if (!object)
        return ENOMEM;
    if (!object_use(object, OBJECT_PD, request->pd_handle) ||
        !port_exists(port.device, port.number) || !port_path_is_valid(port, &path))
        return EINVAL;
    ((struct ib_uverbs_create_ah_resp *)command->response)->ah_handle = object->handle;
    driver->response_length = offsetof(struct mlx5_ib_create_ah_resp, reserved);
    driver->dmac[0] = 0x02; /* locally administered */
    memcpy(&driver->dmac[2], &request->attr.grh.dgid[12], 4);
    return 0;
}

static int destroy_ah(const struct command *command)
{
    const struct ib_uverbs_destroy_ah *request = command->request;

    return command_destroy(command->context, OBJECT_AH, request->ah_handle, NULL);
}

const struct command_spec ah_commands[] = {
    {IB_USER_VERBS_CMD_CREATE_AH, create_ah, sizeof(struct ib_uverbs_create_ah),
     sizeof(struct ib_uverbs_create_ah_resp), false},
    {IB_USER_VERBS_CMD_DESTROY_AH, destroy_ah, sizeof(struct ib_uverbs_destroy_ah), 0, true},
    {0},
};
