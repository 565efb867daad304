/* SPDX-License-Identifier: BSD-3-Clause */
/* The attributes of an ioctl method, and the copying of arguments. */
#include "sim/uverbs/attribute.h"

#include "sim/base/util.h"

#include <errno.h>
#include <string.h>

bool part_copy(enum dma_direction direction, struct part part, const void *data)
{
    struct dma dma;

    dma_start(&dma, direction, data);
    if (part.size)
        dma_add(&dma, part.address, MIN(part.size, UINT16_MAX));
    return dma_finish(&dma);
}

struct part part_clipped(struct part part, size_t most)
{
    return (struct part){part.address, MIN(part.size, most)};
}

struct ib_uverbs_attr *attribute_find(struct method *method, uint16_t id)
{
    for (unsigned i = 0; i < method->num_attributes; i++)
        if (method->attributes[i].attr_id == id)
            return &method->attributes[i];
    return NULL;
}

static void note_error(struct method *method, int error)
{
    if (!method->error)
        method->error = error;
}

static struct ib_uverbs_attr *need(struct method *method, uint16_t id)
{
    struct ib_uverbs_attr *attribute = attribute_find(method, id);

    if (!attribute)
        note_error(method, EINVAL);
    return attribute;
}

/* An input of up to eight bytes lies in the attribute itself. */
struct part attribute_input(const struct ib_uverbs_attr *attribute)
{
    if (!attribute)
        return (struct part){0};
    return (struct part){attribute->len <= sizeof(attribute->data) ? (uintptr_t)&attribute->data
                                                                   : attribute->data,
                         attribute->len};
}

struct part attribute_output(const struct ib_uverbs_attr *attribute)
{
    return attribute ? (struct part){attribute->data, attribute->len} : (struct part){0};
}

uint64_t attribute_number(struct method *method, uint16_t id)
{
    const struct ib_uverbs_attr *attribute = need(method, id);
    uint32_t narrow;

    if (!attribute)
        return 0;
    memcpy(&narrow, &attribute->data, sizeof(narrow));
    return attribute->len == sizeof(narrow) ? narrow : attribute->data;
}

size_t attribute_size(struct method *method, uint16_t id)
{
    return attribute_output(need(method, id)).size;
}

void attribute_read(struct method *method, uint16_t id, void *data, size_t size)
{
    memset(data, 0, size);
    if (!part_copy(DMA_READ, part_clipped(attribute_input(need(method, id)), size), data))
        note_error(method, EFAULT);
}

void attribute_write(struct method *method, uint16_t id, const void *data, size_t size)
{
    struct ib_uverbs_attr *attribute = need(method, id);

    if (!part_copy(DMA_WRITE, part_clipped(attribute_output(attribute), size), data))
        note_error(method, EFAULT);
    else if (attribute)
        attribute->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

void attribute_set_handle(struct method *method, uint16_t id, int64_t handle)
{
    struct ib_uverbs_attr *attribute = need(method, id);

    if (attribute)
        attribute->data_s64 = handle;
}
