/* SPDX-License-Identifier: BSD-3-Clause */
/* Both ends of a peer process, which exchange addresses over its standard input. */
#include "common/peer_process.h"

#include "common/operation.h"
#include "common/rerun.h"

#include <csignal>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

namespace
{

void tell(int channel, const std::string &bytes)
{
    if (send(channel, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0)
        give_up("the other process is gone");
}

std::string hear(int channel)
{
    char bytes[256];
    pollfd watched = {channel, POLLIN, 0};
    const ssize_t length =
        poll(&watched, 1, deadline_ms()) == 1 ? recv(channel, bytes, sizeof(bytes), 0) : 0;
    if (length <= 0)
        give_up("the other process does not answer");
    return {bytes, static_cast<size_t>(length)};
}

void tell(int channel, const Address &address)
{
    /* An empty packet would look like the end. */
    for (const std::string &part : {address.device, address.iface, "+" + address.ep})
        tell(channel, part);
}

Address hear_address(int channel)
{
    return {hear(channel), hear(channel), hear(channel).substr(1)};
}

} // namespace

PeerProcess::PeerProcess(Node &node, const std::string &simulator_options)
    : endpoint(node.add_endpoint())
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        give_up("no socket pair");
    channel_ = ends[0];
    child_ = start_self(simulator_options, option, ends[1], {STDIN_FILENO});
    address = hear_address(channel_);
    hear(channel_).copy(reinterpret_cast<char *>(&window), sizeof(window));
}

ucs_status_t PeerProcess::connect()
{
    ucs_status_t status = v2::connect(endpoint, address);
    if (status == UCS_OK) {
        tell(channel_, endpoint.address());
        hear(channel_);
        endpoint.await_handshake();
    }
    return status;
}

PeerProcess::~PeerProcess()
{
    kill();
    close(channel_);
}

void PeerProcess::signal(int number, int change)
{
    if (child_ != 0 && ::kill(child_, number) == 0)
        waitpid(child_, nullptr, change);
}

void PeerProcess::kill()
{
    signal(SIGKILL, 0);
    child_ = 0;
}

void PeerProcess::stop()
{
    signal(SIGSTOP, WUNTRACED);
}

void PeerProcess::resume()
{
    signal(SIGCONT, WCONTINUED);
}

int PeerProcess::serve()
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Node node;
    require_ok(node.open({}));
    Endpoint &endpoint = node.add_endpoint();
    tell(STDIN_FILENO, endpoint.address());
    const Span window = node.allocate(1 << 20);
    tell(STDIN_FILENO, std::string(reinterpret_cast<const char *>(&window), sizeof(window)));
    require_ok(v2::connect(endpoint, hear_address(STDIN_FILENO)));
    tell(STDIN_FILENO, std::string("connected"));

    while (endpoint.errors.empty()) {
        progress_until([&] { return !node.inbox.empty(); });
        for (Message &message : std::exchange(node.inbox, {})) {
            auto *bytes = reinterpret_cast<uint8_t *>(message.bytes.data());
            post(endpoint, Transfer{Op::am_bcopy, {bytes, message.bytes.size()}});
        }
    }
    return EXIT_FAILURE;
}
