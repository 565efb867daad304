/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands that go to the kernel past libibverbs; xrc_target.c says why. */
#ifndef RCX_DEV_UVERBS_H
#define RCX_DEV_UVERBS_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

typedef union {
    __u64 response; /* its address, in a command that has one */
    struct ib_uverbs_open_xrcd open_domain;
    struct ib_uverbs_close_xrcd close_domain;
    struct ib_uverbs_open_qp open;
    struct ib_uverbs_query_qp query;
    struct ib_uverbs_destroy_qp destroy;
} rcx_uverbs_command_t;

typedef union {
    struct ib_uverbs_open_xrcd_resp open_domain;
    struct ib_uverbs_create_qp_resp open;
    struct ib_uverbs_query_qp_resp query;
    struct ib_uverbs_destroy_qp_resp destroy;
} rcx_uverbs_response_t;

/* If it fails, errno says why. */
static inline bool rcx_uverbs_execute(const struct ibv_context *context, uint32_t code,
                                      const rcx_uverbs_command_t *command, size_t size,
                                      rcx_uverbs_response_t *response, size_t response_size)
{
    struct {
        struct ib_uverbs_cmd_hdr header;
        rcx_uverbs_command_t command;
    } request = {{code, (sizeof(request.header) + size) / 4, response_size / 4}, *command};

    if (response != NULL) {
        memset(response, 0, sizeof(*response));
        request.command.response = (uintptr_t)response;
    }
    return write(context->cmd_fd, &request, sizeof(request.header) + size) > 0;
}

#endif
