/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that the processes of a fabric share, and that goes with the last of them. */
/*
 * It is a System V segment that is marked for removal at once, so it has no key: a newcomer looks
 * through the user's segments for the fabric's name. Abstract sockets, which the kernel frees when
 * a process dies, say who is attached and whose turn it is to look.
 */
#include "sim/fabric/commons.h"

#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/link.h"
#include "sim/fabric/socket_name.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#define TURN_PATIENCE_NS (20 * NS_PER_S)

struct segment {
    char name[MAX_FABRIC_NAME + 48];
    pthread_mutex_t lock;
    _Alignas(64) char body[];
};

static struct segment *segment;
static int presence = -1;

static int open_datagram_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
}

static struct socket_name presence_of(unsigned node)
{
    char leaf[MAX_SOCKET_LEAF + 1];

    snprintf(leaf, sizeof(leaf), "commons.%u", node);
    return socket_name(link_fabric(), leaf);
}

static struct segment *map_segment(int id)
{
    void *address = id >= 0 ? shmat(id, NULL, 0) : NULL;

    return (intptr_t)address == -1 ? NULL : address;
}

static struct segment *find(const char *name, size_t size)
{
    struct shm_info all;
    int last = shmctl(0, SHM_INFO, (struct shmid_ds *)&all);

    for (int index = 0; index <= last; index++) {
        struct shmid_ds about;
        int id = shmctl(index, SHM_STAT, &about);
        struct segment *found =
            id >= 0 && about.shm_perm.cuid == geteuid() && about.shm_segsz == size ? map_segment(id)
                                                                                   : NULL;

        if (found && strncmp(found->name, name, sizeof(found->name)) == 0)
            return found;
        if (found)
            shmdt(found);
    }
    return NULL;
}

static struct segment *create(const char *name, size_t size)
{
    int id = shmget(IPC_PRIVATE, size, S_IRUSR | S_IWUSR);
    struct segment *made = map_segment(id);
    pthread_mutexattr_t kind;

    if (id >= 0)
        shmctl(id, IPC_RMID, NULL);
    if (!made)
        return NULL;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&made->lock, &kind);
    snprintf(made->name, sizeof(made->name), "%s", name);
    return made;
}

static bool take_turn(int fd)
{
    const struct socket_name name = socket_name(link_fabric(), "commons");
    uint64_t deadline = clock_ns() + TURN_PATIENCE_NS;

    while (!socket_bind(fd, &name)) {
        if (errno != EADDRINUSE || clock_ns() > deadline)
            return false;
        usleep(200);
    }
    return true;
}

void *commons_attach(size_t size)
{
    const struct socket_name own = presence_of(link_node());
    char name[sizeof(segment->name)];
    struct stat network = {0};
    int turn = open_datagram_socket();

    stat("/proc/self/ns/net", &network);
    snprintf(name, sizeof(name), "mlx5sim/%lu/%s", network.st_ino, link_fabric());
    size += sizeof(*segment);
    presence = open_datagram_socket();
    if (turn >= 0 && presence >= 0 && take_turn(turn) && socket_bind(presence, &own))
        segment = find(name, size) ?: create(name, size);
    close(turn);
    if (!segment)
        commons_detach();
    return segment ? segment->body : NULL;
}

void commons_detach(void)
{
    if (segment)
        shmdt(segment);
    if (presence >= 0)
        close(presence);
    segment = NULL;
    presence = -1;
}

void commons_lock(void)
{
    if (pthread_mutex_lock(&segment->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&segment->lock);
}

void commons_unlock(void)
{
    pthread_mutex_unlock(&segment->lock);
}

bool commons_has_member(unsigned node)
{
    const struct socket_name name = presence_of(node);

    return node == link_node() ||
           connect(presence, (const struct sockaddr *)&name.address, name.size) == 0 ||
           errno == EPERM; /* it has last asked about another */
}
