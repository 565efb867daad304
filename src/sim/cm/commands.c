/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that librdmacm writes to its device. */
#include "sim/cm/commands.h"

#include "sim/base/util.h"
#include "sim/cm/connection.h"
#include "sim/cm/query.h"
#include "sim/cm/resolve.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

#define NO_ID SIZE_MAX

union request {
    struct rdma_ucm_create_id create;
    struct rdma_ucm_destroy_id destroy;
    struct rdma_ucm_bind bind;
    struct rdma_ucm_resolve_addr resolve;
    struct rdma_ucm_query query;
    struct rdma_ucm_connect connect;
    struct rdma_ucm_accept accept;
    struct rdma_ucm_reject reject;
    struct rdma_ucm_init_qp_attr qp;
    struct rdma_ucm_get_event event;
    struct rdma_ucm_set_option option;
    struct rdma_ucm_notify notify;
    struct rdma_ucm_migrate_id migrate;
    uint8_t bytes[sizeof(struct rdma_ucm_accept)];
};

struct call {
    struct cm_file *file;
    struct cm_id *id;
    size_t room;           /* for the response */
    union request request; /* with zeros for the fields that an older library lacks */
};

static int respond(const struct call *call, uint64_t address, const void *response, size_t size)
{
    if (!address)
        return EFAULT;
    memcpy(to_pointer(address), response, MIN(size, call->room));
    return 0;
}

static int find_id(const struct cm_file *file, uint32_t handle, struct cm_id **id)
{
    *id = table_find(&cm_ids, handle);
    if (!*id || (*id)->listener)
        return ENOENT;
    return (*id)->file == file ? 0 : EINVAL;
}

static int create_id(const struct call *call)
{
    const struct rdma_ucm_create_id *request = &call->request.create;
    struct cm_id *id;

    if (request->ps == RDMA_PS_UDP || request->ps == RDMA_PS_IPOIB ||
        (request->ps == RDMA_PS_IB && request->qp_type != IBV_QPT_RC))
        return EOPNOTSUPP;
    if (request->ps != RDMA_PS_TCP && request->ps != RDMA_PS_IB)
        return EINVAL;
    if (!request->response)
        return EFAULT;
    id = id_new(call->file, request->ps);
    if (!id)
        return ENOMEM;
    id->user = request->uid;
    return respond(call, request->response, &id->handle, sizeof(id->handle));
}

static int destroy_id(const struct call *call)
{
    const struct rdma_ucm_destroy_id_resp response = {call->id->events_read};

    connection_destroy(call->id);
    return respond(call, call->request.destroy.response, &response, sizeof(response));
}

static bool read_address(const struct __kernel_sockaddr_storage *storage, size_t size,
                         union cm_address *address)
{
    *address = (union cm_address){.native = {0}};
    memcpy(address, storage, MIN(size, sizeof(*address)));
    return size == address_size(address);
}

static int bind_id(const struct call *call)
{
    const struct rdma_ucm_bind *request = &call->request.bind;
    union cm_address address;

    if (request->reserved || !request->addr_size ||
        !read_address(&request->addr, request->addr_size, &address))
        return EINVAL;
    return resolve_bind(call->id, &address);
}

static int find_address(const struct call *call)
{
    const struct rdma_ucm_resolve_addr *request = &call->request.resolve;
    union cm_address source;
    union cm_address destination;

    if (request->reserved || !request->dst_size ||
        !read_address(&request->src_addr, request->src_size, &source) ||
        !read_address(&request->dst_addr, request->dst_size, &destination))
        return EINVAL;
    return resolve_address(call->id, &source, &destination);
}

static int find_route(const struct call *call)
{
    return resolve_route(call->id);
}

static int respond_with_path(const struct call *call)
{
    const uint64_t address = call->request.query.response;
    struct rdma_ucm_query_path_resp head = {0};
    struct ib_path_rec_data path;

    if (call->room < sizeof(head))
        return ENOSPC;
    head.num_paths = query_path(call->id, &path);
    if (address && head.num_paths && call->room >= sizeof(head) + sizeof(path))
        memcpy(to_pointer(address + sizeof(head)), &path, sizeof(path));
    return respond(call, address, &head, sizeof(head));
}

static int query(const struct call *call)
{
    const struct rdma_ucm_query *request = &call->request.query;
    struct rdma_ucm_query_addr_resp response;

    if (request->option == RDMA_USER_CM_QUERY_PATH)
        return respond_with_path(call);
    if (request->option == RDMA_USER_CM_QUERY_ADDR)
        query_addresses(call->id, &response);
    else if (request->option == RDMA_USER_CM_QUERY_GID)
        query_gids(call->id, &response);
    else
        return ENOSYS;
    if (call->room < offsetof(struct rdma_ucm_query_addr_resp, ibdev_index))
        return ENOSPC;
    return respond(call, request->response, &response, sizeof(response));
}

static int listen_id(const struct call *call)
{
    return connection_listen(call->id);
}

static int connect_id(const struct call *call)
{
    const struct rdma_ucm_connect *request = &call->request.connect;

    return request->conn_param.valid
               ? connection_request(call->id, &request->conn_param, request->ece)
               : EINVAL;
}

static int accept_id(const struct call *call)
{
    const struct rdma_ucm_accept *request = &call->request.accept;

    if (!request->conn_param.valid)
        return connection_confirm(call->id);
    /* From here on the identifier has events, and the first may come at once. */
    if (call->id->state == CM_REQUEST_RECEIVED)
        call->id->user = request->uid;
    return connection_accept(call->id, &request->conn_param, request->ece);
}

static int reject_id(const struct call *call)
{
    const struct rdma_ucm_reject *request = &call->request.reject;
    const enum reject_reason reason = request->reason ? request->reason : REJECT_BY_CONSUMER;

    if (reason != REJECT_BY_CONSUMER && reason != REJECT_VENDOR_OPTION)
        return EINVAL;
    return connection_reject(call->id, reason, request->private_data, request->private_data_len);
}

static int disconnect_id(const struct call *call)
{
    return connection_disconnect(call->id);
}

static int notify(const struct call *call)
{
    return call->request.notify.event == IBV_EVENT_COMM_EST ? connection_notice_traffic(call->id)
                                                            : EINVAL;
}

static int give_qp_attributes(const struct call *call)
{
    struct ib_uverbs_qp_attr attrs;
    int error = query_qp_attributes(call->id, call->request.qp.qp_state, &attrs);

    return error ? error : respond(call, call->request.qp.response, &attrs, sizeof(attrs));
}

static int give_event(const struct call *call)
{
    struct rdma_ucm_event_resp event;

    if (!call->request.event.response)
        return EFAULT;
    if (!event_take(call->file, &event))
        return CM_MUST_WAIT;
    return respond(call, call->request.event.response, &event, sizeof(event));
}

static int set_id_option(struct cm_id *id, uint32_t name, const uint8_t *value, size_t size)
{
    int flag = 0;

    if (name > RDMA_OPTION_ID_ACK_TIMEOUT)
        return ENOSYS;
    if (size !=
        (name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT ? 1 : sizeof(flag)))
        return EINVAL;
    memcpy(&flag, value, size);

    if (name == RDMA_OPTION_ID_TOS) {
        id->options.type_of_service = *value;
    } else if (name == RDMA_OPTION_ID_ACK_TIMEOUT) {
        id->options.ack_timeout = *value;
        id->options.has_ack_timeout = true;
    } else if (name == RDMA_OPTION_ID_AFONLY && id->state <= CM_BOUND) {
        id->options.takes_ipv6_only = flag;
    } else if (name == RDMA_OPTION_ID_REUSEADDR &&
               (id->state == CM_IDLE || (flag && id->state != CM_LISTENING))) {
        id->options.reuses_address = flag;
    } else {
        return EINVAL;
    }
    return 0;
}

static int set_option(const struct call *call)
{
    const struct rdma_ucm_set_option *request = &call->request.option;

    if (!request->optval)
        return EFAULT;
    if (request->level == RDMA_OPTION_ID)
        return set_id_option(call->id, request->optname, to_pointer(request->optval),
                             request->optlen);
    return request->level == RDMA_OPTION_IB && request->optname == RDMA_OPTION_IB_PATH ? EOPNOTSUPP
                                                                                       : ENOSYS;
}

/* This one is written to the new file, and names the old. */
static int migrate_id(const struct call *call)
{
    const struct rdma_ucm_migrate_id *request = &call->request.migrate;
    const struct cm_file *from = file_find((int)request->fd);
    struct cm_id *id;
    int error = from ? find_id(from, request->id, &id) : EINVAL;

    if (error)
        return error;
    events_migrate(id, call->file);
    return respond(call, request->response, &id->events_read, sizeof(id->events_read));
}

/* Multicast, and the forms of commands that librdmacm keeps for kernels before 3.11. */
static int refuse(__attribute__((unused)) const struct call *call)
{
    return EOPNOTSUPP;
}

#define ID_IN(name) offsetof(struct rdma_ucm_##name, id)

static const struct {
    int (*run)(const struct call *call);
    size_t id_offset;
    size_t least_room;
} commands[] = {
    [RDMA_USER_CM_CMD_CREATE_ID] = {create_id, NO_ID, sizeof(struct rdma_ucm_create_id_resp)},
    [RDMA_USER_CM_CMD_DESTROY_ID] = {destroy_id, ID_IN(destroy_id),
                                     sizeof(struct rdma_ucm_destroy_id_resp)},
    [RDMA_USER_CM_CMD_BIND] = {bind_id, ID_IN(bind), 0},
    [RDMA_USER_CM_CMD_RESOLVE_ADDR] = {find_address, ID_IN(resolve_addr), 0},
    [RDMA_USER_CM_CMD_RESOLVE_ROUTE] = {find_route, ID_IN(resolve_route), 0},
    [RDMA_USER_CM_CMD_QUERY] = {query, ID_IN(query), 0},
    [RDMA_USER_CM_CMD_LISTEN] = {listen_id, ID_IN(listen), 0},
    [RDMA_USER_CM_CMD_CONNECT] = {connect_id, ID_IN(connect), 0},
    [RDMA_USER_CM_CMD_ACCEPT] = {accept_id, ID_IN(accept), 0},
    [RDMA_USER_CM_CMD_REJECT] = {reject_id, ID_IN(reject), 0},
    [RDMA_USER_CM_CMD_DISCONNECT] = {disconnect_id, ID_IN(disconnect), 0},
    [RDMA_USER_CM_CMD_NOTIFY] = {notify, ID_IN(notify), 0},
    [RDMA_USER_CM_CMD_INIT_QP_ATTR] = {give_qp_attributes, ID_IN(init_qp_attr),
                                       sizeof(struct ib_uverbs_qp_attr)},
    [RDMA_USER_CM_CMD_GET_EVENT] = {give_event, NO_ID,
                                    offsetof(struct rdma_ucm_event_resp, reserved)},
    [RDMA_USER_CM_CMD_SET_OPTION] = {set_option, ID_IN(set_option), 0},
    [RDMA_USER_CM_CMD_MIGRATE_ID] = {migrate_id, NO_ID, sizeof(struct rdma_ucm_migrate_resp)},
    [RDMA_USER_CM_CMD_BIND_IP] = {refuse, NO_ID, 0},
    [RDMA_USER_CM_CMD_RESOLVE_IP] = {refuse, NO_ID, 0},
    [RDMA_USER_CM_CMD_QUERY_ROUTE] = {refuse, NO_ID, 0},
    [RDMA_USER_CM_CMD_JOIN_IP_MCAST] = {refuse, NO_ID, 0},
    [RDMA_USER_CM_CMD_JOIN_MCAST] = {refuse, NO_ID, 0},
    [RDMA_USER_CM_CMD_LEAVE_MCAST] = {refuse, NO_ID, 0},
};

int cm_run_command(struct cm_file *file, const void *buffer, size_t size)
{
    struct call call = {.file = file, .request.bytes = {0}};
    struct rdma_ucm_cmd_hdr header;

    if (size < sizeof(header))
        return EINVAL;
    memcpy(&header, buffer, sizeof(header));
    if (header.cmd >= COUNT_OF(commands) || header.in > size - sizeof(header))
        return EINVAL;
    if (!commands[header.cmd].run)
        return ENOSYS;
    if (header.out < commands[header.cmd].least_room)
        return ENOSPC;
    call.room = header.out;
    memcpy(&call.request, (const uint8_t *)buffer + sizeof(header),
           MIN(header.in, sizeof(call.request)));

    if (commands[header.cmd].id_offset != NO_ID) {
        uint32_t handle;
        int error;

        memcpy(&handle, call.request.bytes + commands[header.cmd].id_offset, sizeof(handle));
        error = find_id(file, handle, &call.id);
        if (error)
            return error;
    }
    return commands[header.cmd].run(&call);
}
