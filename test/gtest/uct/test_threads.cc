/* SPDX-License-Identifier: BSD-3-Clause */
/* Several workers in several threads, on one memory domain. */
#include "common/fixture.h"
#include "common/rerun.h"

#include <atomic>
#include <mutex>
#include <thread>

namespace
{

class Threads : public Fixture
{
protected:
    static void in_threads(size_t count, const std::function<void(size_t)> &body)
    {
        std::vector<std::thread> threads;
        threads.reserve(count);
        for (size_t index = 0; index < count; index++) {
            threads.emplace_back([&body, index] {
                try {
                    body(index);
                } catch (const std::exception &error) {
                    ADD_FAILURE() << "thread " << index << ": " << error.what();
                }
            });
        }
        for (std::thread &thread : threads)
            thread.join();
    }

    NodeOptions small_node(ucs_thread_mode_t mode, const Settings &settings = {})
    {
        NodeOptions options(Settings{{"RX_QUEUE_LEN", "128"}, {"TX_BUFS_GROW", "128"}} + settings);
        options.md_of = &add_node(options);
        options.thread_mode = mode;
        return options;
    }

    /* Each thread opens its own worker, and all then send at once. */
    static void stream_in_threads(size_t count, const NodeOptions &options,
                                  const std::function<void(Stream &)> &run)
    {
        std::atomic<size_t> ready = 0;
        in_threads(count, [&](size_t index) {
            std::optional<Stream> stream;
            Node node;
            require_ok(node.open(options));
            stream.emplace(connect(node, node), 1, test_seed() + index);
            ready++;
            sleep_until([&] { return ready == count; });
            run(*stream);
        });
    }
};

TEST_F(Threads, EachWithItsOwnWorker)
{
    for (auto mode : {UCS_THREAD_MODE_SINGLE, UCS_THREAD_MODE_SERIALIZED})
        stream_in_threads(4, small_node(mode), [](Stream &stream) { stream.run(2000); });
}

/* Writes of several WQEBBs from two threads would interleave in a shared register. */
ONLY_IF(profile().blueflame, "the adapter has no BlueFlame");
TEST_F(Threads, MoreThanThereAreStaticBlueFlameRegisters)
{
    for (const char *mode : {"bf_post", "bf_post_mt"}) {
        const Settings settings = {{"MMIO_MODE", mode}, {"DM_COUNT", "0"}};
        stream_in_threads(20, small_node(UCS_THREAD_MODE_SINGLE, settings), [](Stream &stream) {
            stream.ops = {Op::am_short, Op::put_short};
            stream.run(600);
        });
    }
}

/* Named apart, since strict mode's signals cannot run under the sanitizer that the others get. */
using Registers = Threads;

#ifndef __x86_64__
ONLY_IF(false, "strict mode needs x86-64");
#endif
TEST_F(Registers, AreNeverSharedAtAnyShortSize)
{
    if (rerun_on("--strict"))
        return;
    const NodeOptions options = small_node(UCS_THREAD_MODE_SINGLE, {{"DM_COUNT", "0"}});
    const sim::Delta writes("blueflame_writes");
    const size_t threads = 20, longest = options.md_of->attr.cap.put.max_short;
    std::atomic<size_t> ready = 0;
    in_threads(threads, [&](size_t) {
        Node node;
        require_ok(node.open(options));
        Endpoint &endpoint = connect(node, node);
        const Span from = node.allocate(longest).randomize(), to = node.allocate(longest);
        ready++;
        sleep_until([&] { return ready == threads; });
        for (size_t length = 1; length <= longest; length++)
            post(endpoint, Transfer{Op::put_short, from.first(length), to.first(length)});
        require_ok(flush(endpoint));
        EXPECT_EQ("", difference(to, from));
    });
    /* The longest on XRC do not fit a register. */
    EXPECT_GE(writes(), threads * (on_xrc() ? longest - 64 : longest));
}

/* What one thread posted may still sit in its write-combining buffer when the next one posts. */
TEST_F(Threads, TakeTurnsOnOneWorker)
{
    constexpr uint64_t each = 1500, count = 3;
    open_pair(small_node(UCS_THREAD_MODE_SERIALIZED));
    std::mutex turn;
    uint64_t next = 0;
    in_threads(count, [&](size_t) {
        for (uint64_t i = 0; i < each; i++) {
            sleep_until([&] {
                std::lock_guard<std::mutex> guard(turn);
                while (uct_ep_am_short(*ep, 0, next, source.data, next % 200) != UCS_OK) {
                    if (uct_worker_progress(sender->worker) +
                            uct_worker_progress(receiver->worker) ==
                        0)
                        return false;
                }
                next++;
                return true;
            });
        }
    });
    await_messages(count * each);
    for (uint64_t i = 0; i < count * each; i++) {
        ASSERT_EQ(std::string(reinterpret_cast<char *>(&i), sizeof(i)) +
                      source.first(i % 200).bytes(),
                  receiver->inbox[i].bytes);
    }
}

/* UCP's wire-up does this from its asynchronous thread. */
TEST_F(Threads, ConnectWhileTheWorkersOwnerSends)
{
    open_pair(small_node(UCS_THREAD_MODE_SINGLE, {{"TX_CQ_LEN", "256"}}));
    Stream &stream = add_stream(*ep);
    std::vector<Endpoint *> added(50);
    std::thread wire_up([&] {
        in_threads(1, [&](size_t) {
            for (Endpoint *&endpoint : added)
                endpoint = &connect(*sender, *receiver);
        });
    });
    EXPECT_NO_THROW(stream.run(3000));
    wire_up.join();
    ASSERT_FALSE(HasFailure());
    for (Endpoint *endpoint : added)
        post(*endpoint, transfer(Op::am_short));
    await_messages(added.size());
}

TEST_F(Threads, OpenAndCloseWhileOthersSend)
{
    NodeOptions options = small_node(UCS_THREAD_MODE_SINGLE);
    in_threads(4, [&](size_t index) {
        for (size_t round = 0; round < 5; round++) {
            std::optional<Stream> stream;
            Node node;
            require_ok(node.open(options));
            stream.emplace(connect(node, node), 1, test_seed() + index + round).run(200);
        }
    });
}

TEST_F(Threads, EachWithItsOwnMemoryDomain)
{
    in_threads(4, [](size_t index) {
        std::optional<Stream> stream;
        Node node;
        require_ok(node.open({{{"RX_QUEUE_LEN", "128"}}}));
        stream.emplace(connect(node, node), 1, test_seed() + index).run(200);
    });
}

} // namespace
