/* SPDX-License-Identifier: BSD-3-Clause */
/* Values typed as people type them mean the same as clean ones, wherever they are set. */
#include "common/fixture.h"
#include "common/rerun.h"
#include "uct/settings_table.h"

#include <fstream>
#include <set>

namespace
{

struct Spelling {
    const char *name, *typed, *meant;
};

/* No name comes twice, so that one file can hold them all. */
const Spelling spellings[] = {
    {"SEG_SIZE", "4 KB", "4K"},         {"TM_SEG_SIZE", "16KiB", "16K"},
    {"DM_SIZE", "0.5k", "512"},         {"MAX_GET_ZCOPY", "1048576", "1M"},
    {"TX_QUEUE_LEN", "2k", "2048"},     {"TX_CQ_LEN", "0x200", "512"},
    {"RX_QUEUE_LEN", "0100", "100"},    {"TIMEOUT", "0.1 S", "100ms"},
    {"RNR_TIMEOUT", "500 us", "0.5ms"}, {"FC_ENABLE", "Off", "n"},
    {"IS_GLOBAL", "TRUE", "y"},         {"FC_SOFT_THRESH", ".75", "0.75"},
    {"FC_WND_SIZE", "INF", "inf"},      {"MMIO_MODE", "\"DB\"", "db"},
};

CASES_ONLY_IF("SettingText.*", on_rcx(), "stock is strict about case, spaces and units");

class SettingText : public Fixture
{
protected:
    /* The value that an interface would get now, as the transport prints it. */
    std::string in_force(const std::string &name)
    {
        if (domain_ == nullptr)
            domain_ = &add_node();
        uct_iface_config_t *config;
        if (uct_md_iface_config_read(domain_->md, transport_name(), nullptr, nullptr, &config) !=
            UCS_OK)
            return "refused";
        char value[256] = "unknown";
        /* The inner tables first, since libucs takes FAILURE for the start of FAILURE_GRACE. */
        for (const char *prefix : {"RC_RC_IB_", "RC_", "", "IB_", "RC_MLX5_"}) {
            if (uct_config_get(config, (prefix + name).c_str(), value, sizeof(value)) == UCS_OK)
                break;
        }
        uct_config_release(config);
        return value;
    }

    std::string meaning(const std::string &name, const std::string &typed)
    {
        const ScopedVariable variable("UCX_RC_MLX5_" + name, typed);
        return in_force(name);
    }

    void expect_spellings_in_force()
    {
        logs::capture();
        for (const auto &[name, typed, meant] : spellings)
            EXPECT_EQ(meant, in_force(name)) << name << "=" << typed;
        Node &node = add_node();
        EXPECT_EQ(4096U, node.attr.cap.put.max_bcopy);
        expect_working(connect(node, node));
    }

private:
    Node *domain_ = nullptr;
};

TEST_F(SettingText, OfEverySettingMayHaveAnyCaseSpacesAndQuotes)
{
    /* libuct reads these for every transport, and forgives only their case. */
    const std::set<std::string> not_ours = {"ALLOC", "FAILURE", "MAX_NUM_EPS"};
    for (const KnownSetting &setting : known_settings()) {
        const std::string name = setting.name, clean = setting.value;
        const std::string meant = meaning(name, clean);
        ASSERT_NE("unknown", meant) << name;
        ASSERT_NE("refused", meant) << name;
        ASSERT_NE(in_force(name), meant) << name << " is at its default";
        std::string upper = clean;
        std::transform(clean.begin(), clean.end(), upper.begin(), toupper);
        EXPECT_STRCASEEQ(meant.c_str(), meaning(name, upper).c_str()) << name;
        if (not_ours.count(name) != 0)
            continue;
        for (const std::string &typed :
             {" " + clean + " ", "\t" + clean + "\r", '"' + clean + '"', "'" + upper + "' "})
            EXPECT_STRCASEEQ(meant.c_str(), meaning(name, typed).c_str()) << name << "=" << typed;
    }
}

TEST_F(SettingText, InTheEnvironmentMayUseUnitsAndSynonyms)
{
    std::list<ScopedVariable> variables;
    for (const auto &[name, typed, meant] : spellings)
        variables.emplace_back(std::string("UCX_RC_MLX5_") + name, typed);
    expect_spellings_in_force();
}

/* UCX reads the file once, as it is loaded. */
TEST_F(SettingText, InUcxConfMeansTheSame)
{
    std::string folder = testing::TempDir() + "rcx-XXXXXX";
    ASSERT_NE(nullptr, mkdtemp(folder.data()));
    const std::string path = folder + "/ucx.conf";
    {
        const char *const layouts[][2] = {{"=", "\n"}, {" = ", " \r\n"}, {"\t=\t", " ; why\n\n"}};
        std::ofstream file(path);
        file << "\xef\xbb\xbf# As an editor on Windows saves it\r\n";
        size_t line = 0;
        for (const auto &[name, typed, meant] : spellings) {
            const auto &[equals, end] = layouts[line++ % std::size(layouts)];
            file << "UCX_RC_MLX5_" << name << equals << typed << end;
        }
    }
    const ScopedVariable variable("UCX_CONFIG_DIR", folder);
    if (!rerun_on())
        expect_spellings_in_force();
    unlink(path.c_str());
    rmdir(folder.c_str());
}

} // namespace
