/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's two command interfaces: write commands, and ioctl methods. */
#include "sim/uverbs/dispatch.h"

#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/nic/engine.h"
#include "sim/uverbs/command.h"

#include <errno.h>

struct command_parts {
    struct part request;
    struct part driver_request;
    struct part response;
    struct part driver_response;
};

static int conclude(struct context *context, int error)
{
    if (error && context->newborn)
        object_destroy(context->newborn, NULL);
    context->newborn = NULL;
    return error;
}

static const struct command_spec *find_command(uint32_t id)
{
    static const struct command_spec *const tables[] = {
        device_commands,   region_commands, cq_commands,   srq_commands, qp_commands,
        qp_state_commands, ah_commands,     port_commands, xrc_commands};

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct command_spec *spec = tables[i]; spec->run; spec++)
            if (spec->id == id)
                return spec;
    return NULL;
}

static int run_command(struct context *context, const struct command_spec *spec,
                       const struct command_parts *parts)
{
    uint64_t copies[4][MAX_COMMAND_PART / sizeof(uint64_t)] = {0};
    const struct command command = {
        .context = context,
        .request = copies[0],
        .driver_request = copies[1],
        .response = copies[2],
        .driver_response = copies[3],
        .request_size = parts->request.size,
        .driver_request_size = parts->driver_request.size,
        .response_size = parts->response.size,
        .driver_response_size = parts->driver_response.size,
    };
    int error;

    if (parts->request.size < spec->request_size || parts->response.size < spec->response_size)
        return ENOSPC;
    if (context->is_allocated == (spec->id == IB_USER_VERBS_CMD_GET_CONTEXT))
        return EINVAL;
    if (!part_copy(DMA_READ, part_clipped(parts->request, MAX_COMMAND_PART), copies[0]) ||
        !part_copy(DMA_READ, part_clipped(parts->driver_request, MAX_COMMAND_PART), copies[1]))
        return EFAULT;

    error = spec->skips_admission ? 0 : command_admit(context);
    if (!error)
        error = spec->run(&command);
    if (!error &&
        (!part_copy(DMA_WRITE, part_clipped(parts->response, MAX_COMMAND_PART), copies[2]) ||
         !part_copy(DMA_WRITE, part_clipped(parts->driver_response, MAX_COMMAND_PART), copies[3])))
        return EFAULT;
    return error;
}

/* Splits a range into the core's part and the driver's. */
static void split(struct part whole, size_t core_size, struct part *core, struct part *driver)
{
    *core = part_clipped(whole, core_size);
    *driver = (struct part){whole.address + core->size, whole.size - core->size};
}

static int run_write(struct context *context, struct part written)
{
    struct {
        struct ib_uverbs_cmd_hdr plain;
        struct ib_uverbs_ex_cmd_hdr extended; /* a plain request starts with `response` too */
    } header = {0};
    const struct command_spec *spec;
    struct command_parts parts;
    struct part skipped;
    struct part body;

    if (written.size < sizeof(header.plain))
        return EINVAL;
    if (!part_copy(DMA_READ, part_clipped(written, sizeof(header)), &header))
        return EFAULT;
    spec = find_command(header.plain.command);
    if (!spec)
        return EOPNOTSUPP;

    if (spec->id & IB_USER_VERBS_CMD_FLAG_EXTENDED) {
        split(written, sizeof(header), &skipped, &body);
        if (body.size != 8UL * (header.plain.in_words + header.extended.provider_in_words))
            return EINVAL;
        split(body, 8UL * header.plain.in_words, &parts.request, &parts.driver_request);
        split((struct part){header.extended.response,
                            8UL * (header.plain.out_words + header.extended.provider_out_words)},
              8UL * header.plain.out_words, &parts.response, &parts.driver_response);
    } else {
        if (written.size != 4UL * header.plain.in_words)
            return EINVAL;
        split(written, sizeof(header.plain), &skipped, &body);
        split(body, spec->request_size, &parts.request, &parts.driver_request);
        split((struct part){header.extended.response,
                            spec->response_size ? 4UL * header.plain.out_words : 0},
              spec->response_size, &parts.response, &parts.driver_response);
    }
    return run_command(context, spec, &parts);
}

int command_write(int fd, const void *buffer, size_t size)
{
    struct context *context = context_lock(fd);
    int error = -1;

    if (context)
        error = conclude(context, run_write(context, (struct part){(uintptr_t)buffer, size}));
    engine_unlock();
    return error;
}

static int invoke_write(struct method *method)
{
    const struct command_spec *spec = find_command(attribute_number(method, UVERBS_ATTR_WRITE_CMD));
    const struct command_parts parts = {
        .request = attribute_input(attribute_find(method, UVERBS_ATTR_CORE_IN)),
        .driver_request = attribute_input(attribute_find(method, UVERBS_ATTR_UHW_IN)),
        .response = attribute_output(attribute_find(method, UVERBS_ATTR_CORE_OUT)),
        .driver_response = attribute_output(attribute_find(method, UVERBS_ATTR_UHW_OUT)),
    };

    if (method->error)
        return method->error;
    return spec ? run_command(method->context, spec, &parts) : EOPNOTSUPP;
}

/* libibverbs answers EPROTONOSUPPORT by trying the write command that does the same. */
static const struct method_spec *find_method(const struct ib_uverbs_ioctl_hdr *header)
{
    static const struct {
        const struct method_spec *methods;
        enum feature needs;
    } tables[] = {{device_methods, 0},
                  {device_memory_methods, 0},
                  {firmware_methods, FEATURE_DEVX},
                  {umem_methods, FEATURE_DEVX},
                  {event_methods, FEATURE_DEVX},
                  {port_methods, FEATURE_PORT_SPEED},
                  {paging_methods, FEATURE_ODP},
                  {dma_buf_methods, FEATURE_DMA_BUF}};

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct method_spec *spec = tables[i].methods; spec->run; spec++)
            if (spec->object == header->object_id && spec->id == header->method_id)
                return has_feature(tables[i].needs) ? spec : NULL;
    return NULL;
}

static bool knows_attributes(const struct method_spec *spec, const struct method *method)
{
    for (unsigned i = 0; i < method->num_attributes; i++) {
        unsigned id = method->attributes[i].attr_id;

        if ((method->attributes[i].flags & UVERBS_ATTR_F_MANDATORY) &&
            id >= spec->core_attributes &&
            id - (1U << UVERBS_ID_NS_SHIFT) >= spec->driver_attributes)
            return false;
    }
    return true;
}

static int run_ioctl(struct context *context, uint64_t address)
{
    struct method method = {.context = context};
    const struct method_spec *spec;
    struct ib_uverbs_ioctl_hdr header = {0};
    struct part attributes;
    int error;

    if (!part_copy(DMA_READ, (struct part){address, sizeof(header)}, &header))
        return EFAULT;
    method.num_attributes = header.num_attrs;
    attributes = (struct part){address + sizeof(header), header.num_attrs * sizeof(*header.attrs)};
    if (header.num_attrs > MAX_ATTRIBUTES || header.length != sizeof(header) + attributes.size)
        return EINVAL;
    if (!part_copy(DMA_READ, attributes, method.attributes))
        return EFAULT;
    if (header.object_id == UVERBS_OBJECT_DEVICE && header.method_id == UVERBS_METHOD_INVOKE_WRITE)
        return invoke_write(&method);

    spec = find_method(&header);
    if (!spec || !knows_attributes(spec, &method))
        return EPROTONOSUPPORT;
    if (context->is_allocated ==
        (spec->object == UVERBS_OBJECT_DEVICE && spec->id == UVERBS_METHOD_GET_CONTEXT))
        return EINVAL;
    error = spec->skips_admission ? 0 : command_admit(context);
    if (!error)
        error = spec->run(&method);
    if (!part_copy(DMA_WRITE, attributes, method.attributes))
        return EFAULT;
    return method.error ? method.error : error;
}

int command_ioctl(int fd, struct ib_uverbs_ioctl_hdr *header)
{
    struct context *context = context_lock(fd);
    int error = -1;

    if (context)
        error = conclude(context, run_ioctl(context, (uintptr_t)header));
    engine_unlock();
    return error;
}
