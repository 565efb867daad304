/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager through librdmacm: its refusals, its events, and what it leaves. */
#include "rig.h"

#if !__has_include(<rdma/rdma_cma.h>)

TEST(Cm, NeedsItsLibrary)
{
    GTEST_SKIP() << "configure found no librdmacm; install librdmacm-dev";
}

#else

#include <arpa/inet.h>
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <set>

namespace
{

constexpr const char *OWN = "127.1.0.1";
constexpr const char *ANY = "0.0.0.0";
constexpr uint16_t PORT = 7471;
constexpr int NO_LISTENER = 8, STALE = 10, BY_CONSUMER = 28;
constexpr size_t REQUEST_ROOM = 56, REPLY_ROOM = 196, REJECT_ROOM = 148;

struct Address {
    explicit Address(const char *text, uint16_t port = PORT)
    {
        ip.sin_family = AF_INET;
        ip.sin_port = htons(port);
        inet_pton(AF_INET, text, &ip.sin_addr);
    }
    sockaddr *get() { return reinterpret_cast<sockaddr *>(&ip); }

    sockaddr_in ip = {};
};

struct Event {
    rdma_cm_id *id;
    int status;
    rdma_conn_param terms;
    Bytes data;
};

int error_of(int result)
{
    return result == 0 ? 0 : errno;
}

Bytes padded(Bytes bytes, size_t size)
{
    bytes.resize(size);
    return bytes;
}

/* The next event of an identifier's channel, which must be of this kind. */
Event next(const rdma_cm_id *on, rdma_cm_event_type kind)
{
    rdma_cm_event *event = nullptr;

    require(readable(on->channel->fd, DEADLINE_MS) && rdma_get_cm_event(on->channel, &event) == 0,
            rdma_event_str(kind));
    const rdma_conn_param &terms = event->param.conn;
    const auto *data = static_cast<const uint8_t *>(terms.private_data);
    const rdma_cm_event_type came = event->event;
    Event copy = {event->id, event->status, terms, Bytes(data, data + terms.private_data_len)};

    rdma_ack_cm_event(event);
    if (came != kind)
        throw std::runtime_error(std::string(rdma_event_str(came)) + " came in place of " +
                                 rdma_event_str(kind));
    return copy;
}

/* Most tests need no QP: the connection manager only passes its number on. */
rdma_conn_param offer(const Bytes &data = {})
{
    static uint32_t qp_number = 0x100;
    rdma_conn_param terms = {};

    terms.private_data = data.data();
    terms.private_data_len = data.size();
    terms.qp_num = ++qp_number;
    return terms;
}

class Cm : public Rig
{
public:
    /* librdmacm keeps its devices open from their first use. */
    void SetUp() override
    {
        Rig::SetUp();
        if (IsSkipped())
            return;
        rdma_free_devices(made(rdma_get_devices(nullptr)));
        objects = counter("live_objects");
    }

    void TearDown() override
    {
        if (IsSkipped())
            return;
        drop_all();
        inject("reset");
        EXPECT_EQ(counter("live_objects"), objects);
    }

    /* Each has a channel of its own, which the requests of a listener share. */
    rdma_cm_id *identifier()
    {
        rdma_cm_id *id = nullptr;

        channels.push_back(made(rdma_create_event_channel()));
        require(rdma_create_id(channels.back(), &id, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
        ids.insert(id);
        return id;
    }

    void drop(rdma_cm_id *id)
    {
        ids.erase(id);
        EXPECT_EQ(rdma_destroy_id(id), 0);
    }

    void drop_all()
    {
        while (!ids.empty())
            drop(*ids.begin());
        for (; !channels.empty(); channels.pop_back())
            rdma_destroy_event_channel(channels.back());
    }

    int try_bind(const char *address, uint16_t port = PORT)
    {
        return error_of(rdma_bind_addr(identifier(), Address(address, port).get()));
    }

    rdma_cm_id *listener(const char *address = ANY)
    {
        rdma_cm_id *id = identifier();

        require(rdma_bind_addr(id, Address(address).get()) == 0, "rdma_bind_addr");
        require(rdma_listen(id, 0) == 0, "rdma_listen");
        return id;
    }

    rdma_cm_id *routed(const char *address = OWN)
    {
        rdma_cm_id *id = identifier();

        require(rdma_resolve_addr(id, nullptr, Address(address).get(), DEADLINE_MS) == 0,
                "rdma_resolve_addr");
        next(id, RDMA_CM_EVENT_ADDR_RESOLVED);
        require(rdma_resolve_route(id, DEADLINE_MS) == 0, "rdma_resolve_route");
        next(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
        return id;
    }

    rdma_cm_id *caller(rdma_conn_param terms = offer(), const char *address = OWN)
    {
        rdma_cm_id *id = routed(address);

        require(rdma_connect(id, &terms) == 0, "rdma_connect");
        return id;
    }

    Event request_at(const rdma_cm_id *listening)
    {
        Event request = next(listening, RDMA_CM_EVENT_CONNECT_REQUEST);

        ids.insert(request.id);
        return request;
    }

    rdma_cm_id *accept_at(const rdma_cm_id *listening, rdma_conn_param terms = offer())
    {
        rdma_cm_id *id = request_at(listening).id;

        require(rdma_accept(id, &terms) == 0, "rdma_accept");
        return id;
    }

    static void confirm(rdma_cm_id *id)
    {
        next(id, RDMA_CM_EVENT_CONNECT_RESPONSE);
        require(rdma_establish(id) == 0, "rdma_establish");
    }

    void connect(const rdma_cm_id *listening, const rdma_conn_param &terms = offer())
    {
        client = caller(terms);
        server = accept_at(listening);
        confirm(client);
        next(server, RDMA_CM_EVENT_ESTABLISHED);
    }

    rdma_cm_id *client = nullptr;
    rdma_cm_id *server = nullptr;

private:
    uint64_t objects = 0;
    std::set<rdma_cm_id *> ids;
    std::vector<rdma_event_channel *> channels;
};

class CmProcesses : public Cm
{
public:
    void TearDown() override
    {
        kill_peer();
        Cm::TearDown();
    }

    /* The peer does its first part before this returns, then its second, and waits to be killed. */
    void start_peer(
        const std::function<void()> &first, const std::function<void()> &second = [] {})
    {
        int ready[2];
        char sign = 0;

        require(pipe(ready) == 0, "pipe");
        peer = fork();
        if (peer == 0)
            live(first, second, ready[1]);
        close(ready[1]);
        const bool started = readable(ready[0], DEADLINE_MS) && read(ready[0], &sign, 1) == 1;
        close(ready[0]);
        require(started, "the peer did not start");
    }

    void kill_peer()
    {
        if (peer > 0) {
            kill(peer, SIGKILL);
            waitpid(peer, nullptr, 0);
        }
        peer = 0;
    }

private:
    [[noreturn]] static void live(const std::function<void()> &first,
                                  const std::function<void()> &second, int ready)
    {
        try {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            first();
            require(write(ready, "", 1) == 1, "write");
            second();
            sleep(3 * DEADLINE_MS / 1000);
        } catch (const std::runtime_error &error) {
            fprintf(stderr, "%s\n", error.what());
        }
        _exit(1);
    }

    pid_t peer = 0;
};

ptrdiff_t entries_of(const char *path)
{
    return std::distance(std::filesystem::directory_iterator(path), {});
}

} // namespace

TEST_F(Cm, RejectsACallToAPortThatIsOnlyBound)
{
    ASSERT_EQ(try_bind(ANY), 0);
    EXPECT_EQ(next(caller(), RDMA_CM_EVENT_REJECTED).status, NO_LISTENER);
}

TEST_F(Cm, LetsAListenerOvertakeARequest)
{
    rdma_cm_id *late = identifier();

    ASSERT_EQ(rdma_bind_addr(late, Address(ANY).get()), 0);
    client = caller();
    ASSERT_EQ(rdma_listen(late, 0), 0);
    accept_at(late);
    confirm(client);
}

TEST_F(Cm, KeepsTheListenersOfHostsApart)
{
    const rdma_cm_id *listening = listener();

    EXPECT_EQ(next(caller(offer(), "127.1.9.1"), RDMA_CM_EVENT_REJECTED).status, NO_LISTENER);
    EXPECT_FALSE(readable(listening->channel->fd, 0));
}

TEST_F(Cm, RefusesAnAddressInUseUntilItIsFree)
{
    rdma_cm_id *holder = listener(OWN);

    EXPECT_EQ(try_bind(OWN), EADDRINUSE);
    EXPECT_EQ(try_bind(ANY), EADDRNOTAVAIL);
    EXPECT_EQ(try_bind(OWN, PORT + 1), 0);
    drop(holder);
    EXPECT_EQ(try_bind(ANY), 0);
    EXPECT_EQ(try_bind(OWN), EADDRNOTAVAIL);
}

TEST_F(Cm, SharesAReusedAddressUntilOneListens)
{
    rdma_cm_id *sharers[] = {identifier(), identifier()};
    int yes = 1;

    for (rdma_cm_id *id : sharers) {
        ASSERT_EQ(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &yes, sizeof(yes)),
                  0);
        ASSERT_EQ(rdma_bind_addr(id, Address(OWN).get()), 0);
    }
    EXPECT_EQ(rdma_listen(sharers[0], 0), 0);
    EXPECT_EQ(error_of(rdma_listen(sharers[1], 0)), EADDRINUSE);
}

TEST_F(Cm, BindsOnlyToItsOwnUnprivilegedAddresses)
{
    EXPECT_EQ(try_bind("127.1.9.1"), EADDRNOTAVAIL);
    EXPECT_EQ(try_bind("127.1.0.2"), EADDRNOTAVAIL);
    EXPECT_EQ(try_bind(OWN, 1023), EACCES);
}

TEST_F(Cm, RefusesCallsOutOfOrder)
{
    rdma_cm_id *id = identifier();
    rdma_conn_param terms = offer();

    ASSERT_EQ(rdma_bind_addr(id, Address(OWN).get()), 0);
    EXPECT_EQ(error_of(rdma_resolve_route(id, DEADLINE_MS)), EINVAL);
    EXPECT_EQ(error_of(rdma_bind_addr(id, Address(OWN, PORT + 1).get())), EINVAL);
    EXPECT_EQ(error_of(rdma_connect(id, &terms)), EINVAL);
    EXPECT_EQ(error_of(rdma_accept(id, &terms)), EINVAL);
    EXPECT_EQ(error_of(rdma_reject(id, nullptr, 0)), EINVAL);
    EXPECT_EQ(error_of(rdma_disconnect(id)), EINVAL);
    EXPECT_EQ(error_of(rdma_listen(routed(), 0)), EINVAL);
}

TEST_F(Cm, RefusesDatagrams)
{
    rdma_cm_id *id = nullptr;

    EXPECT_EQ(error_of(rdma_create_id(identifier()->channel, &id, nullptr, RDMA_PS_UDP)),
              EOPNOTSUPP);
}

TEST_F(Cm, DoesNotBlockAChannelThatAsksSo)
{
    rdma_event_channel *channel = identifier()->channel;
    rdma_cm_event *event = nullptr;

    ASSERT_EQ(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
    EXPECT_EQ(error_of(rdma_get_cm_event(channel, &event)), EAGAIN);
}

TEST_F(Cm, ShowsEachSideTheOthersOffer)
{
    const Bytes question = pattern(REQUEST_ROOM), answer = pattern(10, 2);
    rdma_conn_param asked = offer(question), granted = offer(answer);
    const rdma_cm_id *listening = listener();

    asked.responder_resources = granted.initiator_depth = 2;
    asked.initiator_depth = granted.responder_resources = 3;
    client = caller(asked);
    const Event request = request_at(listening);
    EXPECT_EQ(request.data, question);
    EXPECT_EQ(request.terms.qp_num, asked.qp_num);
    EXPECT_EQ(request.terms.responder_resources, 3);
    EXPECT_EQ(request.terms.initiator_depth, 2);
    EXPECT_EQ(rdma_get_dst_port(request.id), rdma_get_src_port(client));

    ASSERT_EQ(rdma_accept(request.id, &granted), 0);
    const Event reply = next(client, RDMA_CM_EVENT_CONNECT_RESPONSE);
    EXPECT_EQ(reply.data, padded(answer, REPLY_ROOM));
    EXPECT_EQ(reply.terms.qp_num, granted.qp_num);
}

TEST_F(Cm, CarriesTheDataOfARejection)
{
    const Bytes excuse = pattern(REJECT_ROOM + 1);
    const rdma_cm_id *listening = listener();

    client = caller();
    server = request_at(listening).id;
    EXPECT_EQ(error_of(rdma_reject(server, excuse.data(), excuse.size())), EINVAL);
    ASSERT_EQ(rdma_reject(server, excuse.data(), 30), 0);
    const Event rejection = next(client, RDMA_CM_EVENT_REJECTED);
    EXPECT_EQ(rejection.status, BY_CONSUMER);
    EXPECT_EQ(rejection.data, padded(pattern(30), REJECT_ROOM));
}

TEST_F(Cm, RefusesMoreDataThanADatagramHolds)
{
    const Bytes question = pattern(REQUEST_ROOM + 1), answer = pattern(REPLY_ROOM + 1);
    rdma_conn_param asked = offer(question), granted = offer(answer);
    const rdma_cm_id *listening = listener();

    EXPECT_EQ(error_of(rdma_connect(routed(), &asked)), EINVAL);
    client = caller();
    EXPECT_EQ(error_of(rdma_accept(request_at(listening).id, &granted)), EINVAL);
    EXPECT_EQ(next(client, RDMA_CM_EVENT_REJECTED).status, BY_CONSUMER);
}

TEST_F(Cm, RejectsTheUnreadRequestsOfADestroyedListener)
{
    rdma_cm_id *listening = listener();
    const int channel = listening->channel->fd;

    client = caller();
    ASSERT_TRUE(readable(channel, DEADLINE_MS));
    drop(listening);
    EXPECT_FALSE(readable(channel, 0));
    EXPECT_EQ(next(client, RDMA_CM_EVENT_REJECTED).status, BY_CONSUMER);
}

TEST_F(Cm, KeepsAConnectionWhoseListenerIsDestroyed)
{
    rdma_cm_id *listening = listener();

    connect(listening);
    drop(listening);
    EXPECT_EQ(next(caller(), RDMA_CM_EVENT_REJECTED).status, NO_LISTENER);
    EXPECT_FALSE(readable(client->channel->fd, 0));
    ASSERT_EQ(rdma_disconnect(client), 0);
    EXPECT_EQ(next(server, RDMA_CM_EVENT_DISCONNECTED).id, server);
}

TEST_F(Cm, DisconnectsOnceBothSidesHaveAsked)
{
    connect(listener());
    ASSERT_EQ(rdma_disconnect(client), 0);
    EXPECT_EQ(next(server, RDMA_CM_EVENT_DISCONNECTED).status, 0);
    EXPECT_FALSE(readable(client->channel->fd, 0));
    ASSERT_EQ(rdma_disconnect(server), 0);
    EXPECT_EQ(next(client, RDMA_CM_EVENT_DISCONNECTED).status, 0);
}

TEST_F(Cm, RejectsASecondConnectionOfOneQp)
{
    const rdma_conn_param terms = offer();

    connect(listener(), terms);
    EXPECT_EQ(next(caller(terms), RDMA_CM_EVENT_REJECTED).status, STALE);
    next(client, RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(Cm, TimesOutWhenAllIsLost)
{
    connect(listener());
    inject("loss=1");
    EXPECT_EQ(next(caller(), RDMA_CM_EVENT_UNREACHABLE).status, -ETIMEDOUT);
    ASSERT_EQ(rdma_disconnect(client), 0);
    EXPECT_EQ(next(client, RDMA_CM_EVENT_DISCONNECTED).status, -ETIMEDOUT);
}

TEST_F(Cm, ResolvesNothingThroughAPortThatIsDown)
{
    rdma_cm_id *early = identifier(), *late = identifier();

    ASSERT_EQ(rdma_resolve_addr(early, nullptr, Address(OWN).get(), DEADLINE_MS), 0);
    next(early, RDMA_CM_EVENT_ADDR_RESOLVED);
    inject("port-down=mlx5_0:1");
    ASSERT_EQ(rdma_resolve_route(early, DEADLINE_MS), 0);
    EXPECT_EQ(next(early, RDMA_CM_EVENT_ROUTE_ERROR).status, -ETIMEDOUT);
    ASSERT_EQ(rdma_resolve_addr(late, nullptr, Address(OWN).get(), DEADLINE_MS), 0);
    EXPECT_EQ(next(late, RDMA_CM_EVENT_ADDR_ERROR).status, -ENETUNREACH);
}

TEST_F(Cm, LeavesNoDescriptorOrThread)
{
    const ptrdiff_t descriptors = entries_of("/proc/self/fd");
    const ptrdiff_t threads = entries_of("/proc/self/task");

    for (int round = 0; round < 20; round++) {
        const rdma_cm_id *listening = listener();

        connect(listening);
        caller();
        request_at(listening);
        caller();
        caller(offer(), "127.1.9.1");
        drop_all();
    }
    EXPECT_EQ(entries_of("/proc/self/fd"), descriptors);
    EXPECT_TRUE(eventually([&] { return entries_of("/proc/self/task") <= threads; }));
}

TEST_F(CmProcesses, ShareThePortsOfAHostUntilTheyDie)
{
    start_peer([&] { listener(OWN); });
    EXPECT_EQ(try_bind(OWN), EADDRINUSE);
    kill_peer();
    EXPECT_EQ(try_bind(OWN), 0);
}

TEST_F(CmProcesses, KilledServerDisconnects)
{
    const rdma_cm_id *listening = nullptr;

    start_peer([&] { listening = listener(); }, [&] { accept_at(listening); });
    client = caller();
    confirm(client);
    kill_peer();
    EXPECT_EQ(next(client, RDMA_CM_EVENT_DISCONNECTED).status, 0);
    EXPECT_EQ(rdma_disconnect(client), 0);
}

TEST_F(CmProcesses, ServerKilledBeforeItAnswersRejects)
{
    start_peer([&] { listener(); });
    client = caller();
    kill_peer();
    EXPECT_EQ(next(client, RDMA_CM_EVENT_REJECTED).status, BY_CONSUMER);
}

TEST_F(CmProcesses, ClientKilledBeforeItConfirmsRejects)
{
    const rdma_cm_id *listening = listener();

    start_peer([&] { caller(); });
    server = accept_at(listening);
    kill_peer();
    EXPECT_EQ(next(server, RDMA_CM_EVENT_REJECTED).id, server);
}

TEST_F(CmProcesses, KilledClientDisconnects)
{
    const rdma_cm_id *listening = listener();

    start_peer([&] { client = caller(); }, [&] { confirm(client); });
    server = accept_at(listening);
    next(server, RDMA_CM_EVENT_ESTABLISHED);
    kill_peer();
    EXPECT_EQ(next(server, RDMA_CM_EVENT_DISCONNECTED).id, server);
}

TEST_F(CmProcesses, ChildCannotUseItsParentsIdentifiers)
{
    connect(listener());
    start_peer([&] { require(error_of(rdma_disconnect(client)) == EACCES, "it was allowed"); });
    kill_peer();
    EXPECT_FALSE(readable(server->channel->fd, 0));
    ASSERT_EQ(rdma_disconnect(client), 0);
    next(server, RDMA_CM_EVENT_DISCONNECTED);
}

#endif
