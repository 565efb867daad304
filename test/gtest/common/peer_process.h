/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer in a process of its own, which a test may stop or kill. It echoes active messages. */
#ifndef RCX_TEST_PEER_PROCESS_H
#define RCX_TEST_PEER_PROCESS_H

#include "common/node.h"

class PeerProcess
{
public:
    /* Starts this program again, under these options of the simulator, and learns its address. */
    explicit PeerProcess(Node &node, const std::string &simulator_options = "");
    PeerProcess(const PeerProcess &) = delete;
    ~PeerProcess();

    /* Connects both sides, and returns this side's outcome. */
    ucs_status_t connect();

    /* These return once the signal has taken effect. */
    void kill();
    void stop();
    void resume();

    /* What the program does when it is given `option`. */
    static int serve();
    static constexpr const char *option = "--serve-as-peer";

    Endpoint &endpoint;
    Address address;
    Span window; /* in the peer's address space */

private:
    void signal(int number, int change);

    pid_t child_ = 0; /* the launcher, or the peer itself */
    int channel_ = -1;
};

#endif
