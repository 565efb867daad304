/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains and targets. They belong to a host, so they lie where every process reaches them. */
#include "sim/nic/xrc_registry.h"

#include "sim/base/options.h"
#include "sim/fabric/commons.h"
#include "sim/fabric/link.h"

#include <errno.h>
#include <fcntl.h>

#define MAX_DOMAINS 1024

/* How many handles each process has. Those of a dead one are dropped when somebody looks. */
struct holders {
    uint16_t handles[MAX_NODES];
};

struct domain {
    struct holders holders;
    dev_t filesystem;
    ino_t inode; /* 0 if it is private */
    uint8_t host, device;
};

struct target {
    struct holders holders;
    struct xrc_target qp;
};

static struct registry {
    uint32_t num_domains, num_targets; /* that were ever used */
    uint32_t next_target;
    struct domain domains[MAX_DOMAINS];
    struct target targets[MAX_XRC_TARGETS];
} * registry;

int xrc_registry_attach(void)
{
    if (registry)
        return 0;
    registry = commons_attach(sizeof(*registry));
    if (!registry)
        return errno ? errno : ENOMEM;
    /* A dead process may have had this node number. */
    commons_lock();
    for (uint32_t i = 0; i < registry->num_domains; i++)
        registry->domains[i].holders.handles[link_node()] = 0;
    for (uint32_t i = 0; i < registry->num_targets; i++)
        registry->targets[i].holders.handles[link_node()] = 0;
    commons_unlock();
    return 0;
}

void xrc_registry_detach(void)
{
    commons_detach();
    registry = NULL;
}

static bool holds(struct holders *holders, unsigned node)
{
    if (node < MAX_NODES && holders->handles[node] && !commons_has_member(node))
        holders->handles[node] = 0;
    return node < MAX_NODES && holders->handles[node];
}

/* SHARED_NODE if there is none. */
static unsigned any_holder(struct holders *holders)
{
    unsigned node = holds(holders, link_node()) ? link_node() : 0;

    while (node < SHARED_NODE && !holds(holders, node))
        node++;
    return node;
}

static bool is_held(struct holders *holders)
{
    return any_holder(holders) != SHARED_NODE;
}

static int choose_domain(struct domain wanted, int flags, struct domain **chosen)
{
    struct domain *unused = &registry->domains[registry->num_domains];

    for (struct domain *domain = unused; domain-- != registry->domains;) {
        if (!is_held(&domain->holders)) {
            unused = domain;
        } else if (wanted.inode && domain->inode == wanted.inode &&
                   domain->filesystem == wanted.filesystem && domain->host == wanted.host &&
                   domain->device == wanted.device) {
            *chosen = domain;
            return flags & O_EXCL ? EINVAL : 0;
        }
    }
    if (wanted.inode && !(flags & O_CREAT))
        return EAGAIN;
    if (unused == &registry->domains[MAX_DOMAINS])
        return ENOMEM;
    registry->num_domains += unused == &registry->domains[registry->num_domains];
    *unused = wanted;
    *chosen = unused;
    return 0;
}

int xrc_domain_open(unsigned device, const struct stat *file, int flags, uint32_t *domain)
{
    struct domain *chosen;
    int error;

    commons_lock();
    error = choose_domain((struct domain){.filesystem = file ? file->st_dev : 0,
                                          .inode = file ? file->st_ino : 0,
                                          .host = sim_options.host,
                                          .device = device},
                          flags, &chosen);
    if (!error) {
        chosen->holders.handles[link_node()]++;
        *domain = 1 + (chosen - registry->domains);
    }
    commons_unlock();
    return error;
}

void xrc_domain_close(uint32_t domain)
{
    commons_lock();
    registry->domains[domain - 1].holders.handles[link_node()]--;
    commons_unlock();
}

int xrc_target_create(unsigned device, uint32_t domain, uint32_t *number)
{
    int error = ENOMEM;

    commons_lock();
    for (unsigned tried = 0; error && tried < MAX_XRC_TARGETS; tried++) {
        uint32_t slot = registry->next_target++ % MAX_XRC_TARGETS;
        struct target *target = &registry->targets[slot];

        if (is_held(&target->holders))
            continue;
        target->qp = (struct xrc_target){
            .domain = domain,
            .life = target->qp.life + 1,
            .attrs = {.port.device = device, .log_max_message = LOG_MAX_MESSAGE}};
        target->holders.handles[link_node()] = 1;
        registry->num_targets += slot == registry->num_targets;
        *number = SHARED_NODE << NODE_SHIFT | slot;
        error = 0;
    }
    commons_unlock();
    return error;
}

static struct target *lock_target(uint32_t number)
{
    uint32_t slot = number - (SHARED_NODE << NODE_SHIFT);

    commons_lock();
    if (slot < registry->num_targets && is_held(&registry->targets[slot].holders))
        return &registry->targets[slot];
    commons_unlock();
    return NULL;
}

struct xrc_target *xrc_target_lock(uint32_t number)
{
    struct target *target = lock_target(number);

    return target ? &target->qp : NULL;
}

void xrc_target_unlock(void)
{
    commons_unlock();
}

int xrc_target_open(uint32_t domain, uint32_t number)
{
    struct target *target = lock_target(number);
    int error = target && target->qp.domain == domain ? 0 : EINVAL;

    if (!target)
        return error;
    if (!error && target->holders.handles[link_node()] == UINT16_MAX)
        error = ENOMEM;
    target->holders.handles[link_node()] += !error;
    commons_unlock();
    return error;
}

void xrc_target_close(uint32_t number)
{
    struct target *target = lock_target(number);

    if (target) {
        target->holders.handles[link_node()]--;
        commons_unlock();
    }
}

/* An SRQ that no process of the domain has must still be refused, by any that is left. */
unsigned xrc_node_serving(uint32_t number, uint32_t srq)
{
    struct target *target = lock_target(number);
    unsigned node = node_of(srq);

    if (!target)
        return SHARED_NODE;
    if (!holds(&registry->domains[target->qp.domain - 1].holders, node))
        node = any_holder(&target->holders);
    commons_unlock();
    return node;
}
