/* SPDX-License-Identifier: BSD-3-Clause */
/* No setting is ignored in silence. */
#include "common/rerun.h"
#include "common/tags.h"
#include "uct/settings_table.h"

#include <sstream>

namespace
{

CASES_ONLY_IF("Configuration.*:EachSetting.*", on_rcx(),
              "stock ignores some settings in silence, and aborts on some values");
CASES_ONLY_IF("Configuration.*:EachSetting.*", sim::present(), "it needs the simulator's counters");

class Configuration : public TagFixture
{
protected:
    void SetUp() override { logs::capture(UCS_LOG_LEVEL_INFO); }

    /* Opens `sender`, connected to itself, with one setting made as a user makes it. */
    ucs_status_t open_with(const std::string &name, const std::string &value)
    {
        NodeOptions options = with_tags();
        options.settings = {};
        std::list<ScopedVariable> variables;
        variables.emplace_back("UCX_RC_MLX5_RX_QUEUE_LEN", "128");
        variables.emplace_back("UCX_RC_MLX5_TX_BUFS_GROW", "64");
        variables.emplace_back("UCX_RC_MLX5_TM_ENABLE",
                               name.rfind("TM_", 0) == 0 && name != "TM_ENABLE" ? "y" : "n");
        std::optional<ScopedVariable> chosen;
        if (!value.empty())
            chosen.emplace("UCX_RC_MLX5_" + name, value);
        sender = receiver = &add_closed_node();
        ucs_status_t status = sender->open(options);
        if (status == UCS_OK) {
            ep = &connect(*sender, *sender);
            source = sender->allocate(buffer_length).randomize();
            target = sender->allocate(buffer_length);
        }
        return status;
    }

    /* All that can be seen of an interface from outside, as text. */
    std::string fingerprint(const std::string &name, const std::string &value)
    {
        const sim::Delta pinned("pinned_bytes"), keys("live_mkeys");
        if (open_with(name, value) != UCS_OK)
            return "refused";
        std::ostringstream seen;
        const auto &cap = sender->attr.cap;
        seen << std::hash<std::string_view>()({reinterpret_cast<const char *>(&cap), sizeof(cap)})
             << ' ' << sender->attr.max_num_eps << ' ' << sender->attr.dev_num_paths
             << testing::PrintToString(sender->address().device)
             << v2::estimate(sender->iface, 1).send_pre_overhead;
        for (const char *field :
             {"sl", "path_mtu", "timeout", "retry_count", "rnr_retry", "min_rnr_timer",
              "max_rd_atomic", "exp_backoff", "log_ack_req_freq", "counter_set"})
            seen << ' ' << field << '=' << sim::qp_attribute(ep->qp_number(), field);
        for (Op op : {Op::put_short, Op::am_short, Op::put_bcopy, Op::get_zcopy})
            seen << ' ' << behaviour(op);
        seen << " pinned=" << pinned() << " keys=" << keys();
        sender->close();
        return seen.str();
    }

    std::string behaviour(Op op)
    {
        const char *names[] = {"cqes", "cqes_inline", "cqes_compressed", "receives_cyclic"};
        const sim::Delta blueflame("blueflame_writes"); /* inexact outside strict mode */
        std::vector<sim::Delta> counters(std::begin(names), std::end(names));
        std::ostringstream seen;
        const Transfer one = transfer(op, is_am(op) ? 40 : 200);
        post(*ep, one);
        sim::settle();
        {
            sim::Pause pause;
            seen << testing::PrintToString(op) << '=' << fill(*ep, one);
        }
        for (const sim::Delta &counter : counters)
            seen << ',' << counter();
        seen << ",blueflame=" << (blueflame() != 0) << ",polled=" << progress();
        require_ok(flush(*ep));
        progress_until_quiet();
        return seen.str();
    }
};

class EachSetting : public Configuration, public testing::WithParamInterface<KnownSetting>
{
};

TEST_P(EachSetting, HasAnEffectOrSaysOnceThatItHasNone)
{
    const KnownSetting &setting = GetParam();

    const std::string usual = fingerprint(setting.name, "");
    ASSERT_EQ(usual, fingerprint(setting.name, "")) << "the fingerprint must not vary by itself";
    EXPECT_EQ(0U, logs::count({"no effect"}));

    const std::string changed = fingerprint(setting.name, setting.value);
    fingerprint(setting.name, setting.value);
    const size_t notices = logs::count({setting.name}, UCS_LOG_LEVEL_DIAG);
    const bool must_say = changed == usual && setting.shown_by == nullptr;
    /* It is said once in a process, so an earlier test may have heard it. */
    if (must_say && notices == 0 && rerun_on())
        return;
    if (changed == "refused")
        EXPECT_GE(notices, 1U);
    else if (must_say)
        EXPECT_EQ(1U, notices) << usual;
    else
        EXPECT_LE(notices, 1U);
}

INSTANTIATE_TEST_SUITE_P(, EachSetting, testing::ValuesIn(known_settings()),
                         testing::PrintToStringParamName());

/* The other kinds of value are normalised as they are read, which test_setting_text.cc shows. */
TEST_F(Configuration, ListsTypedAsPeopleTypeThemMeanTheSame)
{
    const char *const spellings[][3] = {
        {"SRQ_TOPO", "list", "List, Cyclic"},
        {"LID_PATH_BITS", "0,0-1", " 0, 0 - 1 "},
        {"ROCE_SUBNETS", "all", "All "},
        {"ROCE_SUBNETS", "10.0.0.0/8,fd00::/16", "10.0.0.0/8, FD00::/16"},
        {"SEND_OVERHEAD", "bcopy:500ns,db:1us", "BCopy: 0.5 US, db : 1us"},
    };
    for (const auto &[name, clean, typed] : spellings) {
        const std::string meaning = fingerprint(name, clean);
        EXPECT_NE("refused", meaning) << name;
        EXPECT_EQ(meaning, fingerprint(name, typed)) << name << "='" << typed << "'";
    }
}

TEST_F(Configuration, AnswerToEachPrefixAndTheLongestWins)
{
    std::list<ScopedVariable> variables;
    size_t segment = 1024;
    for (const char *prefix : {"UCX_IB_", "UCX_RC_", "UCX_RC_MLX5_"}) {
        variables.emplace_back(std::string(prefix) + "SEG_SIZE", std::to_string(segment));
        EXPECT_EQ(segment, add_node().attr.cap.put.max_bcopy) << prefix;
        segment *= 2;
    }
}

TEST_F(Configuration, ReachTheQueuePair)
{
    for (const char *devx : {"try", "n"}) {
        NodeOptions options({{"SL", "5"},
                             {"IS_GLOBAL", "y"},
                             {"TRAFFIC_CLASS", "32"},
                             {"HOP_LIMIT", "9"},
                             {"TIMEOUT", "67ms"},
                             {"RETRY_COUNT", "3"},
                             {"RNR_TIMEOUT", "0.64ms"},
                             {"RNR_RETRY_COUNT", "4"},
                             {"MAX_RD_ATOMIC", "2"},
                             {"EXP_BACKOFF", "1"},
                             {"LOG_ACK_REQ_FREQ", "3"}});
        options.md_settings = {{"MLX5_DEVX", devx}};
        open_pair(options);
        std::vector<std::pair<const char *, uint64_t>> expected = {
            {"sl", 5},          {"hop_limit", 9},      {"timeout", 14},  {"traffic_class", 32},
            {"retry_count", 3}, {"min_rnr_timer", 12}, {"rnr_retry", 4}, {"max_rd_atomic", 2}};
        if (sim::qp_attribute(ep->qp_number(), "devx") != 0)
            expected.insert(expected.end(), {{"exp_backoff", 1}, {"log_ack_req_freq", 3}});
        for (const auto &[field, value] : expected)
            EXPECT_EQ(value, sim::qp_attribute(ep->qp_number(), field))
                << field << ", DEVX " << devx;
    }
}

/* The memory domain allocates no host memory. */
TEST_F(Configuration, AllocLimitsWhereBuffersComeFrom)
{
    EXPECT_EQ(UCS_OK, open_with("ALLOC", "md,heap"));
    EXPECT_NE(UCS_OK, open_with("ALLOC", "md"));
}

TEST_F(Configuration, ReceivesAreRepostedInBatches)
{
    constexpr int queue = 128, consumed = 20;
    for (int batch : {1, 32}) {
        open_pair({{{"FC_ENABLE", "n"},
                    {"RX_QUEUE_LEN", std::to_string(queue)},
                    {"RX_QUEUE_LEN_INIT", "inf"},
                    {"RX_MAX_BATCH", std::to_string(batch)}}});
        for (int i = 0; i < consumed; i++)
            post(*ep, transfer(Op::am_bcopy, 200));
        await_messages(consumed);
        receiver->polled = false;
        const sim::Delta received("receives");
        for (int i = 0; i < 2 * queue - 100; i++)
            post(*ep, transfer(Op::am_short));
        EXPECT_EQ(queue - consumed % batch, received());
        close_nodes();
    }
}

TEST_F(Configuration, FailureSetsTheLevelOfAnEndpointsError)
{
    const char *word = on_xrc() ? "the peer has exited" : "RETRY_COUNT";
    for (auto [name, level] :
         {std::pair{"diag", UCS_LOG_LEVEL_DIAG}, {"error", UCS_LOG_LEVEL_ERROR}}) {
        open_pair(quick_timeouts() + Settings{{"FAILURE", name}});
        ep->lose_peer();
        logs::clear();
        post(*ep, transfer(Op::put_short));
        progress_until([&] { return !ep->errors.empty(); });
        EXPECT_EQ(1U, logs::count({word}, level)) << name;
        EXPECT_EQ(0U, logs::count({word}, ucs_log_level_t(level - 1))) << name;
    }
}

} // namespace
