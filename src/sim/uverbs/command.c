/* SPDX-License-Identifier: BSD-3-Clause */
/* What the handlers of commands and methods have in common. */
#include "sim/uverbs/command.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/uverbs/command_log.h"

#include <errno.h>

int command_admit(const struct context *context)
{
    count(COUNTER_commands);
    if (sim_options.fail_command && --sim_options.fail_command == 0) {
        count(COUNTER_commands_failed);
        return EIO;
    }
    if (device_is_broken(&sim_options, context->device)) {
        count(COUNTER_commands_failed);
        return context->is_allocated ? EIO : EAGAIN;
    }
    return 0;
}

int command_destroy(struct context *context, enum object_type type, uint64_t handle,
                    struct event_counts *counts)
{
    struct object *object = object_find(context, type, handle);

    if (!object || object->is_devx)
        return object_lookup_error(context, handle);
    return object_destroy(object, counts);
}

void command_note(const struct command *command, unsigned code, uint32_t object)
{
    command_log("verbs", code, object, (struct logged){command->request, command->request_size},
                (struct logged){command->driver_request, command->driver_request_size});
}
