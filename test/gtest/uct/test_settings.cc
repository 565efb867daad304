/* SPDX-License-Identifier: BSD-3-Clause */
/* No setting is ignored in silence, and no value does harm. */
#include "common/rerun.h"
#include "common/tags.h"

#include <sstream>

namespace
{

/* Every name in the table of stock rc_mlx5, from 1.13 to 1.22, with a value that is no default. */
struct Known {
    const char *name;
    const char *value;
    bool numeric = false;
    const char *shown_by = nullptr; /* the test that shows its effect, if a fingerprint cannot */
};

void PrintTo(const Known &setting, std::ostream *out)
{
    *out << setting.name;
}

/* clang-format off */
const Known known[] = {
    {"ALLOC", "heap", false, "Configuration.AllocLimitsWhereBuffersComeFrom"},
    {"FAILURE", "warn", false, "Configuration.FailureSetsTheLevelOfAnEndpointsError"},
    {"MAX_NUM_EPS", "77", true},
    {"SEG_SIZE", "4k", true},
    {"TX_QUEUE_LEN", "2048", true},
    {"TX_MAX_BATCH", "4", true},
    {"TX_MAX_POLL", "2", true},
    {"TX_MIN_INLINE", "128", true},
    {"TX_INLINE_RESP", "32", true},
    {"TX_MIN_SGE", "2", true},
    {"TX_MAX_BUFS", "96", true},
    {"TX_BUFS_GROW", "200", true},
    {"TX_MAX_CHUNK_SIZE", "128k", true},
    {"TX_GROW_FACTOR", "3", true},
    {"RX_QUEUE_LEN", "1000", true},
    {"RX_MAX_BATCH", "4", true, "Configuration.ReceivesAreRepostedInBatches"},
    {"RX_MAX_POLL", "2", true},
    {"RX_INLINE", "32", true},
    {"RX_MAX_BUFS", "1000", true, "Receive.PoolLimitIsHonoured"},
    {"RX_BUFS_GROW", "3000", true},
    {"RX_MAX_CHUNK_SIZE", "300k", true},
    {"RX_GROW_FACTOR", "3", true},
    {"ADDR_TYPE", "ib_global"},
    {"IS_GLOBAL", "y"},
    {"FLID_ROUTE", "n", false, "Networks.FlidRouteReachesAnotherSubnet"},
    {"SL", "3", true},
    {"REVERSE_SL", "3", true},
    {"TRAFFIC_CLASS", "32", true, "Configuration.ReachTheQueuePair"},
    {"HOP_LIMIT", "9", true, "Configuration.ReachTheQueuePair"},
    {"NUM_PATHS", "3", true},
    {"LID_PATH_BITS", "1"},
    {"PKEY", "0x7fff", true, "Networks.PartitionIsFoundAtItsIndex"},
    {"PATH_MTU", "1024"},
    {"COUNTER_SET_ID", "1", true},
    {"AR_ENABLE", "y"},
    {"ROCE_LOCAL_SUBNET", "y", false, "Networks.RoceSubnetsLimitWhoIsReached"},
    {"ROCE_SUBNET_PREFIX_LEN", "24", true, "Networks.RoceSubnetsLimitWhoIsReached"},
    {"ROCE_SUBNETS", "127.0.0.0/8", false, "Networks.RoceSubnetsLimitWhoIsReached"},
    {"ROCE_REACHABILITY_MODE", "all", false, "Networks.RoceSubnetsLimitWhoIsReached"},
    {"ROCE_PATH_FACTOR", "4", true, "Networks.RocePathsDifferInTheirUdpSourcePort"},
    {"DM_SIZE", "1k", true},
    {"DM_COUNT", "0", true},
    {"MMIO_MODE", "db"},
    {"TX_CQE_ZIP_ENABLE", "y"},
    {"RX_CQE_ZIP_ENABLE", "y", false, "CompressedCqes.OfEachDirectionHaveASettingOfTheirOwn"},
    {"CQE_ZIPPING_ENABLE", "y"},
    {"SEND_OVERHEAD", "bcopy:0.5us,cqe:0.02us,db:0.04us,wqe_fetch:0.35us,wqe_post:0.04us"},
    {"MAX_RD_ATOMIC", "2", true},
    {"TIMEOUT", "100ms", true},
    {"RETRY_COUNT", "3", true},
    {"RNR_TIMEOUT", "10ms", true},
    {"RNR_RETRY_COUNT", "3", true},
    {"EXP_BACKOFF", "1", true},
    {"LOG_ACK_REQ_FREQ", "3", true},
    {"ECE", "0", true},
    {"DDP_ENABLE", "y"},
    {"FENCE", "none", false, "Fences.MarkOneRequestEachAndNoneWhenSwitchedOff"},
    {"FC_ENABLE", "n"},
    {"FC_WND_SIZE", "32", true},
    {"FC_SOFT_THRESH", "0.75", true, "Wire.ThresholdsFollowTheirSettingsForEveryKindOfMessage"},
    {"FC_HARD_THRESH", "0.125", true, "Wire.ThresholdsFollowTheirSettingsForEveryKindOfMessage"},
    {"MAX_GET_ZCOPY", "64k", true},
    {"TX_NUM_GET_OPS", "4"},
    {"TX_NUM_GET_BYTES", "4k", true},
    {"TX_POLL_ALWAYS", "n"},
    {"TX_CQ_MODERATION", "4", true},
    {"TX_CQ_LEN", "64", true},
    {"TX_MAX_BB", "32", true},
    {"SRQ_TOPO", "list"},
    {"TM_ENABLE", "y"},
    {"TM_LIST_SIZE", "7", true},
    {"TM_SEG_SIZE", "16k", true},
    {"TM_MAX_BCOPY", "16k"},
    {"TM_MP_SRQ_ENABLE", "no"},
    {"TM_MP_NUM_STRIDES", "16", true},
};
/* clang-format on */

class Configuration : public TagFixture
{
protected:
    void SetUp() override
    {
        if (!on_rcx())
            GTEST_SKIP() << "stock ignores some settings in silence, and aborts on some values";
        if (!sim::present())
            GTEST_SKIP() << "it needs the simulator's counters";
        logs::capture(UCS_LOG_LEVEL_INFO);
    }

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
        const char *names[] = {"blueflame_writes", "cqes", "cqes_inline", "cqes_compressed",
                               "receives_cyclic"};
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
        seen << ",polled=" << progress();
        require_ok(flush(*ep));
        progress_until_quiet();
        return seen.str();
    }
};

class EachSetting : public Configuration, public testing::WithParamInterface<Known>
{
};

TEST_P(EachSetting, HasAnEffectOrSaysOnceThatItHasNone)
{
    const Known &setting = GetParam();

    const std::string usual = fingerprint(setting.name, "");
    ASSERT_EQ(usual, fingerprint(setting.name, "")) << "the fingerprint must not vary by itself";
    EXPECT_EQ(0U, logs::count({"no effect"}));

    const std::string changed = fingerprint(setting.name, setting.value);
    fingerprint(setting.name, setting.value);
    const size_t notices = logs::count({setting.name}, UCS_LOG_LEVEL_DIAG);
    if (changed == "refused")
        EXPECT_GE(notices, 1U);
    else if (changed == usual && setting.shown_by == nullptr)
        EXPECT_EQ(1U, notices) << usual;
    else
        EXPECT_LE(notices, 1U);
}

INSTANTIATE_TEST_SUITE_P(, EachSetting, testing::ValuesIn(known),
                         testing::PrintToStringParamName());

class EachNumber : public EachSetting
{
};

TEST_P(EachNumber, AtItsExtremesWorksOrIsRefusedByName)
{
    const std::string name = GetParam().name;
    for (const char *value :
         {"0", "1", "2", "255", "-1", "inf", "auto", "4294967295", "4294967297"}) {
        SCOPED_TRACE(name + "=" + value);
        logs::clear();
        if (open_with(name, value) != UCS_OK) {
            EXPECT_GE(logs::count({name}, UCS_LOG_LEVEL_ERROR), 1U) << logs::text();
            continue;
        }
        /* So impatient a sender may fail, rightly, on a machine that is busy. */
        if (name.find("RETRY_COUNT") == std::string::npos && name != "TIMEOUT") {
            EXPECT_NO_THROW(add_stream(*ep).run(150)) << logs::text();
        }
        sender->close();
    }
}

std::vector<Known> numeric_settings()
{
    std::vector<Known> numeric;
    std::copy_if(std::begin(known), std::end(known), std::back_inserter(numeric),
                 [](const Known &setting) { return setting.numeric; });
    return numeric;
}

INSTANTIATE_TEST_SUITE_P(, EachNumber, testing::ValuesIn(numeric_settings()),
                         testing::PrintToStringParamName());

TEST_F(Configuration, InConflictWorkOrAreRefusedByName)
{
    const Settings conflicts[] = {
        {{"FC_SOFT_THRESH", "0.2"}, {"FC_HARD_THRESH", "0.6"}},
        {{"FC_SOFT_THRESH", "0.3"}, {"FC_HARD_THRESH", "0.3"}},
        {{"FC_WND_SIZE", "2"}, {"FC_HARD_THRESH", "0.01"}},
        {{"RX_MAX_BUFS", "16"}, {"RX_QUEUE_LEN", "1024"}},
        {{"RX_MAX_BATCH", "512"}, {"RX_QUEUE_LEN", "16"}},
        {{"DM_SIZE", "16k"}, {"SEG_SIZE", "1k"}},
        {{"SEG_SIZE", "128"}, {"RX_INLINE", "64"}},
        {{"TX_MAX_BUFS", "4"}, {"TX_BUFS_GROW", "1024"}},
        {{"TX_MAX_CHUNK_SIZE", "1k"}, {"SEG_SIZE", "8k"}},
        {{"MAX_GET_ZCOPY", "32"}, {"TX_INLINE_RESP", "64"}},
        {{"TX_MAX_BB", "4"}, {"TX_CQ_LEN", "4"}},
    };
    for (const Settings &conflict : conflicts) {
        SCOPED_TRACE(conflict[0].name + " with " + conflict[1].name);
        logs::clear();
        Node &node = add_closed_node();
        if (node.open(Settings{{"RX_QUEUE_LEN", "128"}} + conflict) == UCS_OK)
            EXPECT_NO_THROW(expect_working(connect(node, node), 500));
        else
            EXPECT_GE(logs::count({conflict[0].name}, UCS_LOG_LEVEL_ERROR), 1U) << logs::text();
        node.close();
    }
}

TEST_F(Configuration, TypedAsPeopleTypeThemMeanTheSame)
{
    const char *const spellings[][3] = {
        {"MMIO_MODE", "db", "DB"},         {"MMIO_MODE", "db", " db "},
        {"SEG_SIZE", "4096", "4K"},        {"SEG_SIZE", "4096", "4kb"},
        {"SEG_SIZE", "4096", " 4 KB "},    {"TIMEOUT", "100ms", "0.1s"},
        {"TIMEOUT", "100ms", "100 MS"},    {"FC_ENABLE", "n", "No"},
        {"FC_ENABLE", "n", " off"},        {"SRQ_TOPO", "list", "List, Cyclic"},
        {"TX_QUEUE_LEN", "2048", "2048 "}, {"TX_QUEUE_LEN", "2048", "2k"},
        {"TX_MAX_BB", "inf", "INF"},       {"SL", "auto", "Auto"},
        {"PATH_MTU", "1024", " 1024"},
    };
    for (const auto &[name, clean, typed] : spellings)
        EXPECT_EQ(fingerprint(name, clean), fingerprint(name, typed))
            << name << "='" << typed << "'";
}

TEST_F(Configuration, ThatMakeNoSenseAreRefusedByName)
{
    const Setting nonsense[] = {
        {"MMIO_MODE", "fast"},     {"SRQ_TOPO", "ring"}, {"SEG_SIZE", "8x"},
        {"TX_QUEUE_LEN", "12abc"}, {"TIMEOUT", "soon"},  {"FC_ENABLE", "2x"},
        {"FC_HARD_THRESH", "nan"}, {"PATH_MTU", "1500"}, {"SL", "16"}};
    for (const Setting &setting : nonsense) {
        logs::clear();
        EXPECT_NE(UCS_OK, open_with(setting.name, setting.value)) << setting.name;
        EXPECT_GE(logs::count({setting.name}, UCS_LOG_LEVEL_ERROR), 1U) << setting.name;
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
    for (auto [name, level] :
         {std::pair{"diag", UCS_LOG_LEVEL_DIAG}, {"error", UCS_LOG_LEVEL_ERROR}}) {
        open_pair(quick_timeouts() + Settings{{"FAILURE", name}});
        ep->peer->destroy();
        logs::clear();
        post(*ep, transfer(Op::put_short));
        progress_until([&] { return !ep->errors.empty(); });
        EXPECT_EQ(1U, logs::count({"RETRY_COUNT"}, level)) << name;
        EXPECT_EQ(0U, logs::count({"RETRY_COUNT"}, ucs_log_level_t(level - 1))) << name;
    }
}

} // namespace
