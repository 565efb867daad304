/* SPDX-License-Identifier: BSD-3-Clause */
/* The attributes of an ioctl method, and the copying of arguments. */
#ifndef SIM_UVERBS_ATTRIBUTE_H
#define SIM_UVERBS_ATTRIBUTE_H

#include "sim/nic/dma.h"

#include <rdma/rdma_user_ioctl_cmds.h>

#define MAX_ATTRIBUTES 32

/* A range of the caller's memory. */
struct part {
    uint64_t address;
    size_t size;
};

struct method {
    struct context *context;
    struct ib_uverbs_attr attributes[MAX_ATTRIBUTES];
    unsigned num_attributes;
    int error; /* the first that reading or writing an attribute met */
};

bool part_copy(enum dma_direction direction, struct part part, const void *data);
struct part part_clipped(struct part part, size_t most);

/* Each is empty if there is no attribute. */
struct part attribute_input(const struct ib_uverbs_attr *attribute);
struct part attribute_output(const struct ib_uverbs_attr *attribute);

/* NULL if the caller left it out. */
struct ib_uverbs_attr *attribute_find(struct method *method, uint16_t id);

/* These need the attribute, and note an error in `method` without it. */
uint64_t attribute_number(struct method *method, uint16_t id);
size_t attribute_size(struct method *method, uint16_t id);
void attribute_read(struct method *method, uint16_t id, void *data, size_t size);
void attribute_write(struct method *method, uint16_t id, const void *data, size_t size);
void attribute_set_handle(struct method *method, uint16_t id, int64_t handle);

#endif
