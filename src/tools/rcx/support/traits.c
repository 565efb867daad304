/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port can do beyond a ConnectX-5, as its firmware tells it and not as rcx does. */
#include "tools/rcx/support/traits.h"

#include "tools/rcx/support/ucx.h"

#include <infiniband/mlx5dv.h>
#include <stdlib.h>
#include <string.h>

enum {
    QUERY_HCA_CAP = 0x100,
    QUERY_HCA_VPORT_CONTEXT = 0x762,
    QUERY_LAG = 0x842,

    PAGE_GENERAL = 0,
    PAGE_ODP = 2,
    PAGE_GENERAL_2 = 0x20,

    HEADER_BYTES = 16,
    VPORT_BYTES = 512,
    PAGE_BYTES = 4096,
};

/* In bits, from the top of a reply's first big-endian word. */
struct field {
    unsigned offset;
    unsigned width;
};

#define IN_HEADER(offset, width) ((struct field){(offset), (width)})
#define IN_BODY(offset, width)   ((struct field){8 * HEADER_BYTES + (offset), (width)})

#define ECE                             IN_BODY(0x0a3, 1)
#define UMR_EXTENDED_TRANSLATION_OFFSET IN_BODY(0x118, 1)
#define HAS_OOO_SL_MASK                 IN_BODY(0x138, 1)
#define PORT_TYPE                       IN_BODY(0x1b6, 2)
#define DP_ORDERING_OOO_RW_DC           IN_BODY(0x1c9, 1)
#define DP_ORDERING_OOO_RW_RC           IN_BODY(0x1ca, 1)
#define PG                              IN_BODY(0x227, 1)
#define NUM_LAG_PORTS                   IN_BODY(0x27c, 4)
#define DP_ORDERING_OOO_ALL_DC          IN_BODY(0x333, 1)
#define DP_ORDERING_OOO_ALL_RC          IN_BODY(0x334, 1)
#define DP_ORDERING_FORCE               IN_BODY(0x088, 1) /* of the second general page */
#define MEM_PAGE_FAULT                  IN_BODY(0x600, 1) /* of the page for ODP */
#define OOO_SL_MASK                     IN_BODY(0x290, 16)
#define LAG_STATE                       IN_HEADER(0x5d, 3)

struct question {
    uint16_t opcode;
    uint16_t modifier;
    uint8_t port;
    size_t body_bytes; /* of the reply */
};

struct reply {
    bool came;
    uint8_t bytes[HEADER_BYTES + PAGE_BYTES];
};

static struct reply ask(struct ibv_context *context, struct question question)
{
    const __be32 command[HEADER_BYTES / 4] = {htobe32((uint32_t)question.opcode << 16),
                                              htobe32(question.modifier),
                                              htobe32((uint32_t)question.port << 16)};
    struct reply reply = {0};
    reply.came = mlx5dv_devx_general_cmd(context, command, sizeof(command), reply.bytes,
                                         HEADER_BYTES + question.body_bytes) == 0;
    return reply;
}

static struct reply ask_for_page(struct ibv_context *context, unsigned page)
{
    return ask(context, (struct question){QUERY_HCA_CAP, page << 1 | 1, 0, PAGE_BYTES});
}

/* Older firmware refuses what it does not have, so that reads as 0. */
static unsigned value_of(const struct reply *reply, struct field field)
{
    unsigned value = 0;
    for (unsigned bit = field.offset; reply->came && bit < field.offset + field.width; bit++) {
        value = value << 1 | (reply->bytes[bit / 8] >> (7 - bit % 8) & 1);
    }
    return value;
}

static bool read_traits(struct ibv_context *context, uint8_t port, struct traits *traits)
{
    const struct reply general = ask_for_page(context, PAGE_GENERAL);
    struct reply more = ask_for_page(context, PAGE_GENERAL_2);
    if (!general.came) {
        return false;
    }
    *traits = (struct traits){
        .rc_ordering = value_of(&general, DP_ORDERING_OOO_ALL_RC)
                           ? 2
                           : value_of(&general, DP_ORDERING_OOO_RW_RC),
        .dc_ordering = value_of(&general, DP_ORDERING_OOO_ALL_DC)
                           ? 2
                           : value_of(&general, DP_ORDERING_OOO_RW_DC),
        .can_force_ordering = value_of(&more, DP_ORDERING_FORCE),
        .has_ece = value_of(&general, ECE),
        .is_roce = value_of(&general, PORT_TYPE),
    };
    if (value_of(&general, PG) && value_of(&general, UMR_EXTENDED_TRANSLATION_OFFSET)) {
        more = ask_for_page(context, PAGE_ODP);
        traits->paging = value_of(&more, MEM_PAGE_FAULT) ? PAGING_BY_MEMORY : PAGING_BY_QP;
    }
    if (traits->is_roce) {
        more = ask(context, (struct question){.opcode = QUERY_LAG});
        traits->bond_links = value_of(&more, LAG_STATE) ? value_of(&general, NUM_LAG_PORTS) : 0;
    } else if (value_of(&general, HAS_OOO_SL_MASK)) {
        more = ask(context, (struct question){QUERY_HCA_VPORT_CONTEXT, 0, port, VPORT_BYTES});
        traits->adaptive_sls = value_of(&more, OOO_SL_MASK);
    }
    return true;
}

bool traits_query(const struct device_name *port, struct traits *traits)
{
    const size_t name_length = strcspn(port->text, ":");
    struct ibv_device **devices = ucx_load_verbs() ? ibv_get_device_list(NULL) : NULL;
    struct ibv_context *context = NULL;
    if (devices == NULL) {
        return false;
    }
    for (struct ibv_device **device = devices; *device != NULL && context == NULL; device++) {
        const char *name = ibv_get_device_name(*device);
        if (strlen(name) == name_length && strncmp(name, port->text, name_length) == 0) {
            context = mlx5dv_open_device(
                *device, &(struct mlx5dv_context_attr){.flags = MLX5DV_CONTEXT_FLAGS_DEVX});
        }
    }
    ibv_free_device_list(devices);
    if (context == NULL) {
        return false;
    }

    const char *number = port->text[name_length] == ':' ? port->text + name_length + 1 : "1";
    const bool is_known = read_traits(context, (uint8_t)strtoul(number, NULL, 10), traits);
    ibv_close_device(context);
    return is_known;
}
