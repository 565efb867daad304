/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whoever can open the file that names a domain can join it. So that is a memfd, which has no path
 * and goes with its last holder; the user's other processes find it under /proc.
 */
#include "uct/ib/mlx5/dev/xrc_domain.h"

#include "uct/ib/base/clock.h"
#include "uct/ib/mlx5/dev/uverbs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* The file has the id, whether it takes no newcomers, and a byte for each SRQ number. */
enum {
    AT_ID = 0,
    AT_CLOSED = sizeof(uint64_t),
    AT_CLAIMS
};

#define TURN_PATIENCE_SECONDS 5.0

typedef struct {
    char text[200];
} name_t;

static name_t name_for(struct ibv_context *context)
{
    struct stat network = {0};
    name_t name;

    stat("/proc/self/ns/net", &network);
    snprintf(name.text, sizeof(name.text), "rcx-xrc:%lu:%llx:%s", network.st_ino,
             (unsigned long long)be64toh(ibv_get_device_guid(context->device)),
             getenv("RCX_XRC_DOMAIN") ?: getenv("PMIX_NAMESPACE") ?: "");
    return name;
}

static bool flag_at(int fd, off_t offset)
{
    bool flag = false;

    return pread(fd, &flag, 1, offset) == 1 && flag;
}

static int open_if_named(const char *path, const char *link)
{
    char found[2 * sizeof(name_t)] = "";
    struct stat file;

    if (readlink(path, found, sizeof(found) - 1) < 0 || strcmp(found, link) != 0)
        return -1;

    int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -1;
    /* The owner may have closed it since, so the link is read again. */
    char own[32];
    snprintf(own, sizeof(own), "/proc/self/fd/%d", fd);
    memset(found, 0, sizeof(found));
    if (readlink(own, found, sizeof(found) - 1) > 0 && strcmp(found, link) == 0 &&
        fstat(fd, &file) == 0 && file.st_uid == geteuid() && file.st_size >= AT_CLOSED &&
        !flag_at(fd, AT_CLOSED))
        return fd;
    close(fd);
    return -1;
}

static int find(const name_t *name)
{
    char link[2 * sizeof(name_t)];
    glob_t processes = {0};
    int fd = -1;

    snprintf(link, sizeof(link), "/memfd:%s (deleted)", name->text);
    glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes);
    /* The newest processes are the likeliest to belong to this job. */
    for (size_t i = processes.gl_pathc; i-- != 0 && fd < 0;) {
        glob_t files = {0};
        char pattern[64];

        snprintf(pattern, sizeof(pattern), "%s/fd/*", processes.gl_pathv[i]);
        glob(pattern, GLOB_NOSORT, NULL, &files);
        for (size_t j = 0; j < files.gl_pathc && fd < 0; j++)
            fd = open_if_named(files.gl_pathv[j], link);
        globfree(&files);
    }
    globfree(&processes);
    return fd;
}

static int create(const name_t *name)
{
    int fd = memfd_create(name->text, MFD_CLOEXEC);
    uint64_t id;

    if (fd >= 0 &&
        (fchmod(fd, S_IRUSR | S_IWUSR) != 0 || getrandom(&id, sizeof(id), 0) != sizeof(id) ||
         pwrite(fd, &id, sizeof(id), AT_ID) != sizeof(id))) {
        close(fd);
        return -1;
    }
    return fd;
}

/* An abstract socket is a lock that a dead process gives up. Without it, two domains may be made.
 */
static int find_or_create(const name_t *name)
{
    struct sockaddr_un lock = {.sun_family = AF_UNIX};
    double deadline = rcx_seconds() + TURN_PATIENCE_SECONDS;
    int turn = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    snprintf(lock.sun_path + 1, sizeof(lock.sun_path) - 1, "rcx-xrc/%u", geteuid());
    while (bind(turn, (struct sockaddr *)&lock, sizeof(lock)) != 0 && errno == EADDRINUSE &&
           rcx_seconds() < deadline)
        usleep(1000);

    int fd = find(name);
    if (fd < 0)
        fd = create(name);

    int error = errno;
    close(turn);
    errno = error;
    return fd;
}

static bool open_second_handle(rcx_xrc_domain_t *domain, int fd)
{
    rcx_uverbs_command_t command = {.open_domain.fd = fd};
    rcx_uverbs_response_t response;
    bool is_open =
        rcx_uverbs_execute(domain->xrcd->context, IB_USER_VERBS_CMD_OPEN_XRCD, &command,
                           sizeof(command.open_domain), &response, sizeof(response.open_domain));

    domain->handle = response.open_domain.xrcd_handle;
    return is_open;
}

ucs_status_t rcx_xrc_domain_open(rcx_xrc_domain_t *domain, struct ibv_context *context,
                                 rcx_fault_t *fault)
{
    name_t name = name_for(context);
    struct ibv_xrcd_init_attr attr = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
                                      find(&name), O_CREAT};

    if (attr.fd < 0)
        attr.fd = find_or_create(&name);
    if (attr.fd < 0)
        return rcx_fail_call(fault, "making the file of an XRC domain", errno, (rcx_demand_t){0});
    if (pread(attr.fd, &domain->id, sizeof(domain->id), AT_ID) == sizeof(domain->id))
        domain->xrcd = ibv_open_xrcd(context, &attr);
    if (domain->xrcd != NULL && open_second_handle(domain, attr.fd)) {
        domain->fd = attr.fd;
        return UCS_OK;
    }

    ucs_status_t status = rcx_fail_call(fault, "ibv_open_xrcd", errno, (rcx_demand_t){0});
    if (domain->xrcd != NULL)
        ibv_close_xrcd(domain->xrcd);
    domain->xrcd = NULL;
    close(attr.fd);
    return status;
}

void rcx_xrc_domain_close(rcx_xrc_domain_t *domain)
{
    if (domain->xrcd == NULL)
        return;
    rcx_uverbs_execute(domain->xrcd->context, IB_USER_VERBS_CMD_CLOSE_XRCD,
                       &(rcx_uverbs_command_t){.close_domain.xrcd_handle = domain->handle},
                       sizeof(struct ib_uverbs_close_xrcd), NULL, 0);
    ibv_close_xrcd(domain->xrcd);
    close(domain->fd);
    *domain = (rcx_xrc_domain_t){0};
}

bool rcx_xrc_domain_claim(const rcx_xrc_domain_t *domain, uint32_t srq_number)
{
    off_t claim = AT_CLAIMS + (off_t)srq_number;
    bool is_new = !flag_at(domain->fd, claim);

    return pwrite(domain->fd, &(bool){true}, 1, is_new ? claim : AT_CLOSED) == 1 && is_new;
}
