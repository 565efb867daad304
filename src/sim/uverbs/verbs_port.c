/* SPDX-License-Identifier: BSD-3-Clause */
/* Queries of a port. */
#include "sim/nic/identity.h"
#include "sim/uverbs/command.h"

#include <errno.h>

#define LINK_WIDTH_4X     2
#define LINK_SPEED_EDR    32U
#define LINK_SPEED_NDR    128U /* the last that fits the older field */
#define PHYSICAL_DISABLED 3
#define PHYSICAL_LINK_UP  5

/* Older headers lack these, and the reply's last field. Both methods have these attributes. */
#define METHOD_QUERY_PORT_SPEED 7
#define ATTRIBUTE_PORT          0
#define ATTRIBUTE_REPLY         1

struct extended_reply {
    struct ib_uverbs_query_port_resp base;
    uint16_t more_flags;
    uint32_t speed;
};

static uint32_t speed_code(void)
{
    return LINK_SPEED_EDR << sim_options.profile->speed;
}

static struct ib_uverbs_query_port_resp describe(struct port port)
{
    bool is_roce = port_is_roce(port);

    return (struct ib_uverbs_query_port_resp){
        .port_cap_flags = is_roce ? IB_UVERBS_PCF_IP_BASED_GIDS : IB_UVERBS_PCF_EXTENDED_SPEEDS_SUP,
        .max_msg_sz = 1 << LOG_MAX_MESSAGE,
        .gid_tbl_len = GID_TABLE_SIZE,
        .pkey_tbl_len = port_pkey_count(port),
        .lid = port_lid(port),
        .sm_lid = !is_roce,
        .state = port_is_up(port) ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = mtu_code(sim_options.mtu),
        .max_vl_num = is_roce ? 0 : 3,
        .subnet_timeout = is_roce ? 0 : 18,
        .active_width = LINK_WIDTH_4X,
        .active_speed = MIN(speed_code(), LINK_SPEED_NDR),
        .phys_state = port_is_up(port) ? PHYSICAL_LINK_UP : PHYSICAL_DISABLED,
        .link_layer = is_roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
        .flags = is_roce ? IB_UVERBS_QPF_GRH_REQUIRED : 0,
    };
}

static int query_port(const struct command *command)
{
    const struct ib_uverbs_query_port *request = command->request;
    const struct port port = {command->context->device, request->port_num};

    if (!port_exists(port.device, port.number))
        return EINVAL;
    *(struct ib_uverbs_query_port_resp *)command->response = describe(port);
    return 0;
}

static bool read_port(struct method *method, struct port *port)
{
    uint64_t number = attribute_number(method, ATTRIBUTE_PORT);

    *port = (struct port){method->context->device, number};
    return port_exists(port->device, number);
}

static int query_port_method(struct method *method)
{
    struct extended_reply reply = {.speed = speed_code()};
    struct port port;

    if (!read_port(method, &port))
        return EINVAL;
    reply.base = describe(port);
    attribute_write(method, ATTRIBUTE_REPLY, &reply, sizeof(reply));
    return 0;
}

static int query_speed(struct method *method)
{
    uint64_t tenths_of_gbps;
    struct port port;

    if (!read_port(method, &port))
        return EINVAL;
    tenths_of_gbps = 10UL * port_link_gbps() * port_links_up(port);
    attribute_write(method, ATTRIBUTE_REPLY, &tenths_of_gbps, sizeof(tenths_of_gbps));
    return 0;
}

const struct command_spec port_commands[] = {
    {IB_USER_VERBS_CMD_QUERY_PORT, query_port, sizeof(struct ib_uverbs_query_port),
     sizeof(struct ib_uverbs_query_port_resp), false},
    {0},
};

const struct method_spec port_methods[] = {
    {UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, query_port_method, 2, 0, false},
    {UVERBS_OBJECT_DEVICE, METHOD_QUERY_PORT_SPEED, query_speed, 2, 0, false},
    {0},
};
