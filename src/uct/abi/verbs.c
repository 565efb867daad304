/* SPDX-License-Identifier: BSD-3-Clause */
/* Both structures only ever grow, and a library fills no more of one than it knows. */
#include "uct/abi/verbs.h"

bool rcx_verbs_place_directly(struct ibv_context *context, rcx_service_t service)
{
    enum {
        MASK_OOO_RECV_WRS = 1 << 16,
        BEFORE_OOO_RECV_WRS_CAPS = 176
    };
    union {
        struct mlx5dv_context known;
        struct {
            char before[BEFORE_OOO_RECV_WRS_CAPS];
            uint32_t max_rc, max_xrc, max_dct, max_ud, max_uc;
        };
    } device = {.before = {0}};

    device.known.comp_mask = MASK_OOO_RECV_WRS;
    return mlx5dv_query_device(context, &device.known) == 0 &&
           (device.known.comp_mask & MASK_OOO_RECV_WRS) &&
           (service == RCX_SERVICE_DC ? device.max_dct : device.max_rc) != 0;
}

uint32_t rcx_verbs_extended_speed(struct ibv_context *context, uint8_t port)
{
    const struct verbs_context *calls = verbs_get_ctx_op(context, query_port);
    union {
        struct ibv_port_attr known;
        struct {
            char before[offsetof(struct ibv_port_attr, port_cap_flags2) + sizeof(uint32_t)];
            uint32_t active_speed_ex;
        };
    } attr = {.before = {0}};

    return calls != NULL && calls->query_port(context, port, &attr.known, sizeof(attr)) == 0
               ? attr.active_speed_ex
               : 0;
}
