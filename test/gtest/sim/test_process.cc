/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter among processes: peers, fabrics, forks, and what it costs and leaves. */
#include "rig.h"

#include <dirent.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>

class Processes : public Rig
{
protected:
    struct Card {
        uint32_t qp_number;
        uint32_t key;
        uint8_t *data;
    };

    /* Starts a peer that offers a buffer and from then on calls nothing, and connects `a` to it. */
    void start_peer(const std::function<void()> &prepare = [] {})
    {
        int sockets[2];
        Card card = {};

        a = end();
        require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0, "socketpair");
        peer = fork();
        if (peer == 0)
            serve(sockets[1], prepare);
        close(sockets[1]);
        undo.emplace_back([this] { end_peer(); });
        require(readable(sockets[0], DEADLINE_MS) && read(sockets[0], &card, sizeof(card)) > 0,
                "the peer did not start");
        close(sockets[0]);
        a.connect(card.qp_number);
        remote_region.rkey = card.key;
        remote = {card.data, SIZE, &remote_region};
    }

    void end_peer()
    {
        if (peer > 0) {
            kill(peer, SIGKILL);
            waitpid(peer, nullptr, 0);
        }
        peer = 0;
    }

    static constexpr size_t SIZE = 4 << 20;
    pid_t peer = 0;
    Buffer remote = {};

private:
    struct Own : Rig {
        void TestBody() override {}
    };

    [[noreturn]] void serve(int socket, const std::function<void()> &prepare) const
    {
        try {
            Own own;

            prepare();
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            /* No other process may now trace this one, or reach its memory. */
            prctl(PR_SET_DUMPABLE, 0);
            Buffer memory = own.buffer(SIZE);
            End end = own.end();
            Card card = {end.qp->qp_num, memory.mr->rkey, memory.data};

            end.connect(a.qp->qp_num);
            if (write(socket, &card, sizeof(card)) > 0)
                sleep(3 * DEADLINE_MS / 1000);
        } catch (const std::runtime_error &error) {
            fprintf(stderr, "%s\n", error.what());
        }
        _exit(1);
    }

    ibv_mr remote_region = {};
};

using OneProcess = Rig;

static size_t entries_of(const char *path)
{
    DIR *directory = made(opendir(path));
    size_t count = 0;

    while (const dirent *entry = readdir(directory))
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static const Request probe = {IBV_WR_RDMA_WRITE, {}};

TEST_F(Processes, RdmaReachesAPeerThatCallsNothing)
{
    Buffer from = buffer(pattern(SIZE)), back = buffer(SIZE);

    start_peer();
    a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &remote, 0, 0});
    ASSERT_EQ(a.run({IBV_WR_RDMA_READ, {back.sge()}, &remote}), IBV_WC_SUCCESS);
    EXPECT_EQ(memcmp(from.data, back.data, SIZE), 0);
}

TEST_F(Processes, KilledPeerIsNoticed)
{
    start_peer();
    ASSERT_EQ(a.run(probe), IBV_WC_SUCCESS);
    end_peer();
    EXPECT_EQ(a.run(probe), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Processes, BrieflyStoppedPeerIsWaitedFor)
{
    Buffer from = buffer(SIZE);

    start_peer();
    kill(peer, SIGSTOP);
    waitpid(peer, nullptr, WUNTRACED);
    a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &remote});
    EXPECT_FALSE(mlx5sim_settle(30));
    kill(peer, SIGCONT);
    EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
}

TEST_F(Processes, QpInLineForAStoppedPeerTimesOut)
{
    Buffer from = buffer(SIZE);

    start_peer();
    kill(peer, SIGSTOP);
    waitpid(peer, nullptr, WUNTRACED);
    a.post({IBV_WR_RDMA_WRITE, {from.sge()}, &remote});
    uint64_t target = 0;
    ASSERT_TRUE(mlx5sim_qp_attribute(a.qp->qp_num, "dest_qp", &target));
    /* Their windows together are more than the link holds. */
    std::vector<End> ends;
    for (int i = 0; i < 40; i++) {
        ends.push_back(end());
        ends.back().connect(target);
        ends.back().post({IBV_WR_RDMA_WRITE, {from.sge()}, &remote});
    }
    for (const End &end : ends)
        EXPECT_EQ(end.next().status, IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Processes, LossOfALaterPacketDoesNotEndTheWait)
{
    start_peer();
    kill(peer, SIGSTOP);
    waitpid(peer, nullptr, WUNTRACED);
    inject("after=1:loss=1");
    inject("after=2:loss=0");
    a.post(probe);
    a.post(probe);
    EXPECT_FALSE(mlx5sim_settle(30));
    kill(peer, SIGCONT);
    EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(a.next().status, IBV_WC_SUCCESS);
}

TEST_F(Processes, PeerThatStaysStoppedTimesOut)
{
    start_peer();
    kill(peer, SIGSTOP);
    waitpid(peer, nullptr, WUNTRACED);
    EXPECT_EQ(a.run(probe), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Processes, OtherFabricIsOutOfReach)
{
    start_peer([] { setenv("MLX5SIM_FABRIC", std::to_string(getpid()).c_str(), 1); });
    EXPECT_EQ(a.run(probe), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Processes, OtherUserIsOutOfReach)
{
    const uid_t nobody = 65534;

    if (geteuid() != 0 || seteuid(nobody) != 0 || seteuid(0) != 0)
        GTEST_SKIP() << "becoming another user needs root, outside a user namespace";
    /* The peer starts only if this process's adapter hangs up on it. */
    start_peer([this] {
        const char *fabric = getenv("MLX5SIM_FABRIC");
        sockaddr_un name = {AF_UNIX, {}};
        int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "mlx5sim/0/%s/%u",
                              fabric ? fabric : "default", a.qp->qp_num >> 16);
        char byte;

        require(setuid(nobody) == 0, "setuid");
        int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
        require(connect(fd, reinterpret_cast<sockaddr *>(&name),
                        offsetof(sockaddr_un, sun_path) + 1 + length) == 0,
                "connect");
        require(readable(fd, DEADLINE_MS / 2) && read(fd, &byte, 1) == 0,
                "another user was let in");
    });
    EXPECT_EQ(a.run(probe), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Processes, LackOfDescriptorsIsNamed)
{
    rlimit usual;

    start_peer();
    getrlimit(RLIMIT_NOFILE, &usual);
    testing::internal::CaptureStderr();
    int lowest_free = dup(STDERR_FILENO);
    const rlimit exhausted = {rlim_t(lowest_free), usual.rlim_max};
    close(lowest_free);
    setrlimit(RLIMIT_NOFILE, &exhausted);
    ibv_wc_status status = a.run(probe);
    setrlimit(RLIMIT_NOFILE, &usual);
    EXPECT_NE(testing::internal::GetCapturedStderr().find("RLIMIT_NOFILE"), std::string::npos);
    EXPECT_EQ(status, IBV_WC_RETRY_EXC_ERR);
}

TEST_F(OneProcess, NoSignalIsTakenByDefault)
{
    for (int number : {SIGSEGV, SIGBUS, SIGTRAP}) {
        struct sigaction ignoring = {}, before, after;

        ignoring.sa_handler = SIG_IGN;
        sigaction(number, &ignoring, &before);
        pair();
        EXPECT_EQ(a.run(probe), IBV_WC_SUCCESS);
        close_all();
        sigaction(number, &before, &after);
        EXPECT_EQ(after.sa_handler, SIG_IGN);
    }
}

TEST_F(Processes, ChildrenLeaveTheParentsAdapterAlone)
{
    int status = -1;

    pair();
    pid_t child = fork();
    if (child == 0)
        _exit(ibv_alloc_pd(context()) && close(context()->cmd_fd) == 0 ? 0 : 1);
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(a.run(probe), IBV_WC_SUCCESS);
}

TEST_F(Processes, ClosingLeavesNoThreadOrDescriptor)
{
    size_t descriptors = entries_of("/proc/self/fd");

    start_peer();
    a.run(probe);
    size_t threads = entries_of("/proc/self/task");
    close_all();
    EXPECT_EQ(entries_of("/proc/self/fd"), descriptors);
    EXPECT_TRUE(eventually([&] { return entries_of("/proc/self/task") == threads - 1; }));
}

TEST_F(OneProcess, IdleAdapterDoesNotPollOften)
{
    rusage before, after;
    timespec start, stop;

    pair();
    a.run(probe);
    usleep(20000);
    clock_gettime(CLOCK_MONOTONIC, &start);
    getrusage(RUSAGE_SELF, &before);
    usleep(50000);
    getrusage(RUSAGE_SELF, &after);
    clock_gettime(CLOCK_MONOTONIC, &stop);
    long milliseconds =
        (stop.tv_sec - start.tv_sec) * 1000 + (stop.tv_nsec - start.tv_nsec) / 1000000;
    EXPECT_LE(after.ru_nvcsw - before.ru_nvcsw, 2 * milliseconds);
}

TEST_F(OneProcess, LongIdleAdapterSleepsUntilItIsRung)
{
    uffdio_api api = {UFFD_API, UFFD_FEATURE_WP_HUGETLBFS_SHMEM, 0};
    int faults = int(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
    bool can_sleep = ioctl(faults, UFFDIO_API, &api) == 0;

    close(faults);
    if (!can_sleep)
        GTEST_SKIP() << "this kernel cannot write-protect shared memory with userfaultfd";
    pair();
    for (int round = 0; round < 2; round++) {
        ASSERT_TRUE(eventually([] {
            rusage before, after;

            getrusage(RUSAGE_SELF, &before);
            usleep(30000);
            getrusage(RUSAGE_SELF, &after);
            return after.ru_nvcsw - before.ru_nvcsw <= 1;
        }));
        EXPECT_EQ(a.run(probe), IBV_WC_SUCCESS);
    }
}

TEST_F(OneProcess, ThousandsOfQpsWorkWithResidentRings)
{
    const size_t count = 4000;
    Shape shape = {IBV_QPT_RC, srq(1), cq(count), 64};
    Buffer sum = buffer(16);
    std::vector<End> ends;

    for (size_t i = 0; i < count; i++)
        ends.push_back(end(shape));
    for (size_t i = 0; i < count; i++)
        ends[i].connect(ends[i ^ 1].qp->qp_num);
    RawQueue queue = RawQueue::of(ends[0]);
    unsigned char resident = 0;
    mincore(queue.bb(queue.bbs - 64), 1, &resident);
    EXPECT_EQ(resident & 1, 1);

    for (const End &each : ends)
        each.post({IBV_WR_ATOMIC_FETCH_AND_ADD, {sum.sge(8, 8)}, &sum, 0, IBV_SEND_SIGNALED, 1});
    for (const End &each : ends)
        ASSERT_EQ(each.next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(*reinterpret_cast<uint64_t *>(sum.data), count);
}

TEST_F(OneProcess, SysfsLooksLikeTheKernels)
{
    char path[PATH_MAX];
    char text[16] = "";

    inject("devices=3");
    EXPECT_EQ(entries_of("/sys/class/infiniband"), 3U);
    EXPECT_EQ(entries_of("/sys/class/infiniband/mlx5_2/ports/1/gids"), 8U);
    EXPECT_STREQ(realpath("/sys/class/infiniband/mlx5_1//device/.", path),
                 "/sys/devices/pci5151:00/5151:00:01.0");
    EXPECT_STREQ(realpath("/sys/class/infiniband/mlx5_2/device/driver", path),
                 "/sys/bus/pci/drivers/mlx5_core");
    EXPECT_EQ(entries_of("/sys/bus/pci/drivers/mlx5_core"), 3U);
    FILE *vendor = made(fopen("/sys/class/infiniband/mlx5_0/device/vendor", "r"));
    EXPECT_STREQ(fgets(text, sizeof(text), vendor), "0x15b3\n");
    fclose(vendor);
    EXPECT_EQ(access("/dev/infiniband/uverbs2", R_OK | W_OK), 0);
    EXPECT_EQ(access("/dev/infiniband/uverbs3", F_OK), -1);
}
