/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands for XRC domains, and for handles on XRC targets. */
#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/nic/engine.h"
#include "sim/nic/xrc.h"
#include "sim/nic/xrc_registry.h"
#include "sim/uverbs/command.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void stop_domain(struct object *object)
{
    xrc_domain_close(object->xrc_domain->number);
    if (object->xrc_domain->fd >= 0)
        syscall(SYS_close, object->xrc_domain->fd);
}

/* By system calls, since what stands in for the C library would take the lock again. */
static int open_domain(const struct command *command)
{
    const struct ib_uverbs_open_xrcd *request = command->request;
    const int fd = (int)request->fd;
    struct object *object;
    struct stat file;
    int error = has_feature(FEATURE_XRC) ? xrc_start() : EOPNOTSUPP;

    if (error)
        return error;
    if (fd != -1 && syscall(SYS_fstat, fd, &file) != 0)
        return EBADF;
    object = object_new(command->context, OBJECT_XRC_DOMAIN, sizeof(struct xrc_domain));
    error = object ? xrc_domain_open(command->context->device, fd != -1 ? &file : NULL,
                                     (int)request->oflags, &object->xrc_domain->number)
                   : ENOMEM;
    if (error)
        return error;
    object->xrc_domain->fd = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 0);
    object->stop = stop_domain;
    ((struct ib_uverbs_open_xrcd_resp *)command->response)->xrcd_handle = object->handle;
    return 0;
}

static int close_domain(const struct command *command)
{
    const struct ib_uverbs_close_xrcd *request = command->request;

    return command_destroy(command->context, OBJECT_XRC_DOMAIN, request->xrcd_handle, NULL);
}

static void stop_opened(struct object *object)
{
    engine_catch_up(NULL);
    xrc_handle_remove(object->qp);
}

/* A target counts for its creator, as long as that holds it. */
static void stop_created(struct object *object)
{
    stop_opened(object);
    counter_add(COUNTER_live_qps, -1);
}

/* A number of 0 asks for a new target. */
static int make_handle(const struct command *command, uint32_t domain_handle, uint32_t number,
                       uint64_t user_handle)
{
    struct object *object = object_new(command->context, OBJECT_XRC_TARGET, sizeof(struct qp));
    const struct object *domain =
        object ? object_use(object, OBJECT_XRC_DOMAIN, domain_handle) : NULL;
    bool creates = !number;
    int error;

    if (!domain)
        return object ? EINVAL : ENOMEM;
    if (creates && counter_read(COUNTER_live_qps) >= sim_options.max_qps)
        return ENOMEM;
    error = creates
                ? xrc_target_create(command->context->device, domain->xrc_domain->number, &number)
                : xrc_target_open(domain->xrc_domain->number, number);
    if (error)
        return error;
    counter_add(COUNTER_live_qps, creates);
    object->user_handle = user_handle;
    object->stop = creates ? stop_created : stop_opened;
    object->qp->number = number;
    object->qp->listener = &object->listener;
    xrc_handle_add(object->qp);
    *(struct ib_uverbs_create_qp_resp *)command->response =
        (struct ib_uverbs_create_qp_resp){.qp_handle = object->handle, .qpn = number};
    return 0;
}

int command_create_xrc_target(const struct command *command,
                              const struct ib_uverbs_ex_create_qp *request)
{
    return make_handle(command, request->pd_handle, 0, request->user_handle);
}

static int open_target(const struct command *command)
{
    const struct ib_uverbs_open_qp *request = command->request;

    if (request->qp_type != IBV_QPT_XRC_RECV || !request->qpn)
        return EINVAL;
    return make_handle(command, request->pd_handle, request->qpn, request->user_handle);
}

const struct command_spec xrc_commands[] = {
    {IB_USER_VERBS_CMD_OPEN_XRCD, open_domain, sizeof(struct ib_uverbs_open_xrcd),
     sizeof(struct ib_uverbs_open_xrcd_resp), false},
    {IB_USER_VERBS_CMD_CLOSE_XRCD, close_domain, sizeof(struct ib_uverbs_close_xrcd), 0, true},
    {IB_USER_VERBS_CMD_OPEN_QP, open_target, sizeof(struct ib_uverbs_open_qp),
     sizeof(struct ib_uverbs_create_qp_resp), false},
    {0},
};
