/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries packets between the processes of a fabric. */
#ifndef SIM_FABRIC_LINK_H
#define SIM_FABRIC_LINK_H

#include "sim/fabric/packet.h"

#include <poll.h>

/* What the device thread sleeps on. It is filled under the adapter's lock, and used outside. */
struct link_watch {
    struct pollfd fds[3 * MAX_NODES + 1];
    unsigned count;
    uint64_t longest_wait_ns;
};

/* Claims a node number on this process's fabric. Returns 0 or an errno. */
int link_join(void);
void link_leave(void);
unsigned link_node(void);
const char *link_fabric(void);

/* Room for a packet and its payload, valid until the next call. Only a commit sends it. */
struct packet *link_reserve(unsigned node, uint32_t length);
void link_commit(unsigned node);

/* Bytes that wait for the node to take them. */
uint64_t link_backlog(unsigned node);
/* Whether a connection may send a request. Answers and datagrams, which cannot wait, leave it room.
 */
bool link_has_room(unsigned node);
/* When the node last took something, or was found gone. */
uint64_t link_last_moved(unsigned node);
bool link_is_alive(unsigned node);
uint64_t link_last_heard(unsigned node);

/* Hands over what the peers will take now. True if nothing is left for other processes. */
bool link_flush(void);
/* Gives the peers a moment to take the rest, before this process goes. */
void link_drain(void);

/* `other` is one more descriptor to wake for, or -1. */
void link_prepare(struct link_watch *watch, int other);
void link_wait(struct link_watch *watch, uint64_t timeout_ns);
void link_wake(void);

/* Delivers what the last wait found and what this process sent itself. False if there was none. */
bool link_receive(const struct link_watch *watch, void (*deliver)(const struct packet *packet));

#endif
