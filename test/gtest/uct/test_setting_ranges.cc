/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each setting works at the ends of its range and beyond, or is refused before anything is
 * allocated. test/settings holds the outcomes against stock's.
 */
#include "common/rerun.h"
#include "common/tags.h"
#include "uct/settings_table.h"

#include <cmath>
#include <gtest/gtest-spi.h>
#include <set>

namespace
{

CASES_ONLY_IF("SettingRanges.*:EachRange.*:GidIndexRange.*", on_rcx(),
              "stock clamps some values in silence, and aborts on others");
CASES_ONLY_IF("SettingRanges.*:EachRange.*:GidIndexRange.*", sim::present(),
              "it needs the simulator's limits");

class SettingRanges : public TagFixture
{
protected:
    void SetUp() override { logs::capture(); }

    /* Opens the node with the settings made as a user makes them, on a domain that is open. */
    ucs_status_t open(Node &node, const Settings &settings)
    {
        std::map<std::string, std::string> merged = {{"RX_QUEUE_LEN", "64"},
                                                     {"TX_BUFS_GROW", "64"}};
        for (const Setting &setting : settings)
            merged[setting.name] = setting.value;
        std::list<ScopedVariable> variables;
        for (const auto &[name, value] : merged)
            variables.emplace_back("UCX_RC_MLX5_" + name, value);
        NodeOptions options = with_tags();
        options.settings = {};
        options.md_of = &domain();
        logs::clear();
        return node.open(options);
    }

    Node &domain()
    {
        if (domain_ == nullptr)
            domain_ = &add_node({{{"RX_QUEUE_LEN", "16"}}});
        return *domain_;
    }

    void expect_works(const Settings &settings)
    {
        const auto &[name, value] = settings.front();
        SCOPED_TRACE(name + "=" + value);
        Node &node = add_closed_node();
        ASSERT_EQ(UCS_OK, open(node, settings)) << logs::text();
        Endpoint &endpoint = connect(node, node);
        /* So impatient a sender may fail, rightly, on a machine that is busy. */
        if (name.find("RETRY_COUNT") == std::string::npos && name != "TIMEOUT") {
            EXPECT_NO_THROW(add_stream(endpoint).run(150)) << logs::text();
        }
        node.close();
    }

    /* The adapter has nothing left to give, so an allocation would fail with another message. */
    void expect_refused(const Settings &settings, const std::string &range,
                        const std::string &named_as = "")
    {
        const auto &[name, value] = settings.front();
        domain();
        for (auto [limit, gauge] : {std::pair{"max-qps=", "live_qps"},
                                    {"max-cqs=", "live_cqs"},
                                    {"max-mkeys=", "live_mkeys"},
                                    {"max-uars=", "live_uars"},
                                    {"memlock=", "pinned_bytes"}})
            sim::inject(limit + std::to_string(sim::counter(gauge)));
        Node node;
        EXPECT_NE(UCS_OK, open(node, settings)) << name << "=" << value;
        EXPECT_EQ(1U, logs::count({named_as.empty() ? name : named_as, range}, UCS_LOG_LEVEL_ERROR))
            << name << "=" << value << " must be refused with \"" << range << "\":\n"
            << logs::text();
        sim::heal();
    }

private:
    Node *domain_ = nullptr;
};

TEST_F(SettingRanges, TestsKnowEverySettingThatRcxHas)
{
    std::set<std::string> known, advertised;
    for (const KnownSetting &setting : known_settings())
        known.insert(setting.name);
    for (const auto &[name, range] : advertised_ranges())
        advertised.insert(name);
    EXPECT_EQ(advertised, known);
}

/* It would pass whatever is refused, if a refusal were not told from a failure to allocate. */
TEST_F(SettingRanges, GoodValueGetsAsFarAsAllocating)
{
    EXPECT_NONFATAL_FAILURE(expect_refused({{"SL", "1"}}, "from 0 to 15"), "must be refused with");
}

/* Values within the advertised range that the default adapter, or another default, rules out. */
const std::map<std::string, const char *> narrower_ranges = {
    {"AR_ENABLE=y", "adaptive routing"},         {"AR_ENABLE=1", "adaptive routing"},
    {"FC_HARD_THRESH=0", "0 < hard < soft < 1"}, {"FC_HARD_THRESH=1", "0 < hard < soft < 1"},
    {"FC_SOFT_THRESH=0", "0 < hard < soft < 1"}, {"FC_SOFT_THRESH=1", "0 < hard < soft < 1"},
    {"PKEY=0x0", "which has: 0xffff"},           {"PKEY=0x1", "which has: 0xffff"},
};

/* What keeps a setting's maximum within a few hundred MiB, or gives the setting an effect. */
Settings companions_of(const std::string &name)
{
    if (name.rfind("TM_", 0) == 0 && name != "TM_ENABLE")
        return {{"TM_ENABLE", "y"}};
    const std::map<std::string, Settings> bounds = {{"TX_BUFS_GROW", {{"TX_MAX_BUFS", "512"}}},
                                                    {"RX_BUFS_GROW", {{"RX_MAX_BUFS", "512"}}},
                                                    {"RX_QUEUE_LEN", {{"SEG_SIZE", "64"}}},
                                                    {"TX_CQ_LEN", {{"TX_INLINE_RESP", "0"}}}};
    return bounds.count(name) != 0 ? bounds.at(name) : Settings{};
}

class EachRange : public SettingRanges, public testing::WithParamInterface<KnownSetting>
{
protected:
    void expect_in_range(const std::string &value)
    {
        const Settings settings = Settings{{name, value}} + companions_of(name);
        const auto narrower = narrower_ranges.find(name + "=" + value);
        if (narrower != narrower_ranges.end())
            expect_refused(settings, narrower->second);
        else if (name != "SIMD" || value != "avx2") /* which the processor may lack */
            expect_works(settings);
    }

    /* A bound as the help prints it, such as 64K, 0xffff or 8800s. */
    static double number_in(const std::string &bound)
    {
        char *unit;
        const double number = strtod(bound.c_str(), &unit);
        const size_t power = *unit != '\0' ? std::string("KMG").find(*unit) + 1 : 0;
        return std::ldexp(number, static_cast<int>(10 * power));
    }

    /* Stock ignores a name that it lacks, and so no value of it may end a job. */
    void expect_unreadable(const std::string &value, const std::string &range)
    {
        if (is_of_another_ucx(name))
            expect_works({{name, value}});
        else
            expect_refused({{name, value}}, range);
    }

    void expect_beyond_range(const std::string &value, bool above)
    {
        const std::map<std::string, const char *> without_substitute = {
            {"SEG_SIZE", "from 64 to 65535"},          {"TM_SEG_SIZE", "from 64 to 65535"},
            {"TM_MAX_BCOPY", "from 64 to 65535"},      {"FC_HARD_THRESH", "0 < hard < soft < 1"},
            {"FC_SOFT_THRESH", "0 < hard < soft < 1"}, {"PKEY", "which has: 0xffff"}};
        const std::string real = name == "TM_MAX_BCOPY" ? "TM_SEG_SIZE" : name;
        const Settings settings = Settings{{name, value}} + companions_of(name);
        if (above && without_substitute.count(name) != 0)
            expect_refused(settings, without_substitute.at(name), real);
        else
            expect_works(settings);
    }

    void check_numbers(const std::string &range, const std::string &least, const std::string &most)
    {
        const double low = number_in(least), high = number_in(most);
        const bool hex = range.find("hex") != std::string::npos;
        for (double number : std::set<double>{0, 1, low, high, high + 1}) {
            char value[32];
            snprintf(value, sizeof(value), hex ? "0x%lx" : "%lu", static_cast<uint64_t>(number));
            number >= low &&number <= high ? expect_in_range(value)
                                           : expect_beyond_range(value, number > high);
        }
        for (const auto &[value, word] :
             {std::pair{"auto", "or auto"}, {"inf", "or inf"}, {"-1", "or inf"}}) {
            if (range.find(word) != std::string::npos)
                expect_in_range(value);
        }
        for (const char *value : {"many", ""})
            expect_unreadable(value, range);
    }

    void check_words(const std::string &range)
    {
        std::set<std::string> words;
        std::istringstream list(range.substr(strlen("one of")));
        for (std::string word; std::getline(list, word, ',');)
            words.insert(word.substr(1));
        if (words.count("y") != 0)
            words.insert({"0", "1"});
        for (const std::string &word : words)
            expect_in_range(word);
        for (const char *value : {"1", "8192", "other", ""}) {
            if (words.count(value) == 0)
                expect_unreadable(value, range);
        }
    }

    void check_list(const std::vector<std::string> &good, const std::vector<std::string> &bad,
                    const std::string &range)
    {
        for (const std::string &value : good)
            expect_works({{name, value}});
        for (const std::string &value : bad)
            expect_unreadable(value, range);
    }

    const std::string name = GetParam().name;
};

TEST_P(EachRange, WorksUpToItsEndsAndIsNamedBeyondThem)
{
    const std::string range = advertised_ranges().at(name), long_text(300, '7');
    char least[32], most[32];
    const size_t from = std::min(range.find(" from "), range.size());
    if (sscanf(range.c_str() + from, " from %31s to %31[^,]", least, most) == 2)
        check_numbers(range, least, most);
    else if (range.rfind("one of", 0) == 0)
        check_words(range);
    else if (name == "ALLOC")
        check_list({"heap", "mmap,heap"}, {"0", "1", "other"}, range);
    else if (name == "FAILURE")
        check_list({"error", "poll"}, {"0", "1", "other"}, range);
    else if (name == "MAX_NUM_EPS")
        check_list({"0", "1", "4294967297", "inf"}, {"many"}, range);
    else if (name == "LID_PATH_BITS")
        check_list({"0", "0-127", "1", "128", "0-4294967295", "0,", "", long_text}, {"-1", "many"},
                   "from 0 to 0");
    else if (name == "ROCE_SUBNETS")
        check_list({"all", "0.0.0.0/0", "::1/128", "1", "", long_text}, {},
                   "InfiniBand ignores it");
    else if (name == "SEND_OVERHEAD")
        check_list({"0", "1", "db:0", "auto", "-1", "inf", ""}, {"db:", "other:1"},
                   "a list of NAME:TIME");
    else if (name == "SRQ_TOPO")
        check_list({"list", "cyclic", "cyclic_emulated", "list,", "other,list"},
                   {"0", "", long_text}, "cyclic, cyclic_emulated and list");
    else if (std::set<std::string>{"TX_MAX_BATCH", "TX_MIN_INLINE", "TX_MIN_SGE", "REVERSE_SL",
                                   "ECE", "TX_NUM_GET_OPS"}
                 .count(name) != 0)
        check_list({"0", "1", long_text}, {}, "they have no effect, so any value will do");
    else
        FAIL() << "no values are tried for a range of \"" << range << "\"";
}

INSTANTIATE_TEST_SUITE_P(, EachRange, testing::ValuesIn(known_settings()),
                         testing::PrintToStringParamName());

TEST_F(SettingRanges, ConflictsThatCanBeResolvedWork)
{
    const Settings conflicts[] = {
        {{"FC_WND_SIZE", "2"}, {"FC_HARD_THRESH", "0.01"}},
        {{"FC_WND_SIZE", "1024"}, {"RX_QUEUE_LEN", "4"}},
        {{"RX_MAX_BUFS", "16"}, {"RX_QUEUE_LEN", "1024"}},
        {{"RX_MAX_BATCH", "512"}, {"RX_QUEUE_LEN", "16"}},
        {{"RX_QUEUE_LEN", "1"}, {"TM_ENABLE", "y"}},
        {{"DM_SIZE", "16k"}, {"SEG_SIZE", "1k"}},
        {{"SEG_SIZE", "64"}, {"RX_INLINE", "64"}},
        {{"TM_SEG_SIZE", "64"}, {"SEG_SIZE", "16k"}, {"TM_ENABLE", "y"}},
        {{"TX_MAX_BUFS", "4"}, {"TX_BUFS_GROW", "1024"}},
        {{"TX_MAX_CHUNK_SIZE", "128k"}, {"SEG_SIZE", "65535"}},
        {{"RX_MAX_CHUNK_SIZE", "128k"}, {"SEG_SIZE", "65535"}},
        {{"TX_MAX_BB", "4"}, {"TX_CQ_LEN", "4"}},
        {{"TX_CQ_MODERATION", "1024"}, {"TX_QUEUE_LEN", "16"}},
        {{"TX_NUM_GET_BYTES", "1"}, {"MAX_GET_ZCOPY", "1G"}},
        {{"MAX_GET_ZCOPY", "1"}, {"TX_INLINE_RESP", "0"}},
        {{"MAX_GET_ZCOPY", "32"}, {"TX_INLINE_RESP", "32"}},
        {{"RX_MAX_BUFS", "16"}, {"TM_ENABLE", "y"}},
        {{"TM_SEG_SIZE", "1M"}, {"TM_ENABLE", "n"}},
    };
    for (const Settings &conflict : conflicts)
        expect_works(conflict);
}

TEST_F(SettingRanges, OtherConflictsAreRefusedWithWhatWouldDo)
{
    expect_refused({{"FC_SOFT_THRESH", "0.2"}, {"FC_HARD_THRESH", "0.6"}}, "0 < hard < soft < 1");
    expect_refused({{"FC_HARD_THRESH", "0.3"}, {"FC_SOFT_THRESH", "0.3"}}, "0 < hard < soft < 1");
    expect_refused({{"TM_MP_SRQ_ENABLE", "y"}, {"TM_ENABLE", "n"}}, "needs tag matching");
}

TEST_F(SettingRanges, ThatThePortNarrowsBecomeWhatThePortTakes)
{
    if (rerun_on("--link roce --mtu 1024"))
        return;
    expect_works({{"SL", "8"}, {"PATH_MTU", "2048"}});
    EXPECT_EQ(1U, logs::count({"SL=8", "using 7", "PATH_MTU=2048", "using 1024"})) << logs::text();
    for (const auto &[subnets, reason] :
         {std::pair{"192.0.2.0/24", "no usable GID"}, {"192.0.2.0", "a list like"}}) {
        if (is_of_another_ucx("ROCE_SUBNETS"))
            expect_works({{"ROCE_SUBNETS", subnets}});
        else
            expect_refused({{"ROCE_SUBNETS", subnets}}, reason);
    }
}

/* It belongs to the memory domain, whose table is stock's. */
class GidIndexRange : public SettingRanges, public testing::WithParamInterface<const char *>
{
};

TEST_P(GidIndexRange, IsThePortsTable)
{
    const bool roce = strcmp(GetParam(), "roce") == 0;
    if (rerun_on(std::string("--link ") + GetParam()))
        return;
    const uint64_t last = roce ? 3 : 0;
    for (const auto &[text, index] : std::map<std::string, uint64_t>{{"0", 0},
                                                                     {"1", 1},
                                                                     {" 1 ", 1},
                                                                     {"3", 3},
                                                                     {"4", 4},
                                                                     {"255", 255},
                                                                     {"256", 256},
                                                                     {"4294967296", 1ULL << 32},
                                                                     {"inf", UINT64_MAX},
                                                                     {"-1", UINT64_MAX},
                                                                     {"auto", last},
                                                                     {"AUTO", last}}) {
        SCOPED_TRACE("'" + text + "'");
        const ScopedVariable variable("UCX_IB_GID_INDEX", text);
        Node &node = add_closed_node();
        logs::clear();
        ASSERT_EQ(index <= last, node.open({{{"RX_QUEUE_LEN", "64"}}}) == UCS_OK) << logs::text();
        if (index > last) {
            EXPECT_EQ(1U, logs::count(
                              {"UCX_IB_GID_INDEX", roce ? "in use are: 0 1 2 3" : "in use are: 0"},
                              UCS_LOG_LEVEL_ERROR))
                << logs::text();
            continue;
        }
        Endpoint &endpoint = connect(node, node);
        EXPECT_EQ(index, sim::qp_attribute(endpoint.qp_number(), "gid_index"));
        expect_working(endpoint, 50);
        node.close();
    }
    if (roce && !is_of_another_ucx("ROCE_SUBNETS")) {
        const ScopedVariable variable("UCX_IB_GID_INDEX", "1");
        expect_refused({{"ROCE_SUBNETS", "127.0.0.0/8"}}, "UCX_IB_GID_INDEX and ROCE_SUBNETS both");
    }
}

INSTANTIATE_TEST_SUITE_P(, GidIndexRange, testing::Values("ib", "roce"),
                         [](const auto &info) { return std::string(info.param); });

} // namespace
