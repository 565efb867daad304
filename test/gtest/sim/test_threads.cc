/* SPDX-License-Identifier: BSD-3-Clause */
/* Many threads of a program on the simulator at once. ThreadSanitizer is their other judge. */
#include "rig.h"

#include <deque>
#include <fstream>
#include <future>

class Threads : public Rig
{
protected:
    struct Own : Rig {
        void TestBody() override {}
    };

    /* Repeats each job in a thread of its own. */
    static void run_together(const std::vector<std::function<void()>> &jobs)
    {
        std::vector<std::future<void>> threads;

        threads.reserve(jobs.size());
        for (const auto &job : jobs) {
            threads.push_back(std::async(std::launch::async, [&job] {
                for (int i = 0; i < 30; i++)
                    job();
            }));
        }
        for (auto &thread : threads)
            thread.get();
    }

    /* From opening the device to closing it. */
    static void exchange(Own &own)
    {
        Buffer from = own.buffer(pattern(3000)), to = own.buffer(3000);

        own.pair();
        own.b.receive({to.sge()});
        EXPECT_EQ(own.a.run({IBV_WR_SEND, {from.sge()}}), IBV_WC_SUCCESS);
        EXPECT_EQ(own.b.next().byte_len, 3000U);
        EXPECT_EQ(to.bytes(), from.bytes());
        own.close_all();
    }

    std::function<void()> exchanger()
    {
        return [&own = owns.emplace_back()] { exchange(own); };
    }

    static std::string first_word(const char *path)
    {
        std::string word;

        std::ifstream(path) >> word;
        return word;
    }

    std::deque<Own> owns;
};

TEST_F(Threads, StartAndStopTheAdapterUnderEachOther)
{
    run_together({exchanger(), exchanger(), exchanger()});
}

TEST_F(Threads, ReadFilesAndChangeFaultsDuringTraffic)
{
    inject("ports=2");
    run_together({
        exchanger(),
        exchanger(),
        [] {
            inject("port-down=mlx5_0:2");
            inject("port-up=mlx5_0:2");
            usleep(500);
        },
        [] {
            std::string state = first_word("/sys/class/infiniband/mlx5_0/ports/2/state");

            EXPECT_TRUE(state == "1:" || state == "4:") << state;
            usleep(500);
        },
        [] {
            EXPECT_EQ(first_word("/proc/self/status"), "Name:");
            usleep(500);
        },
    });
}
