/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists the settings, and walks the table that rcx gives to libucs. */
#include "uct/settings_table.h"

#include "common/node.h"
#include "common/wait.h"

#include <ucs/config/parser.h>

namespace
{

void add_ranges(const ucs_config_field_t *field, std::map<std::string, std::string> &ranges)
{
    for (; field->name != nullptr; field++) {
        char help[256];
        if (field->parser.read == ucs_config_sscanf_table) {
            add_ranges(static_cast<const ucs_config_field_t *>(field->parser.arg), ranges);
        } else if (field->offset != UCS_CONFIG_DEPRECATED_FIELD_OFFSET) {
            field->parser.help(help, sizeof(help), field->parser.arg);
            ranges[field->name] = help;
        }
    }
}

} // namespace

std::map<std::string, std::string> advertised_ranges()
{
    std::map<std::string, std::string> ranges;
    ucs_config_global_list_entry_t *entry;
    ucs_list_for_each(entry, &ucs_config_global_list, list) {
        if (strstr(entry->name, "rcx (rc_mlx5)") != nullptr)
            add_ranges(entry->table, ranges);
    }
    return ranges;
}

bool is_of_another_ucx(const std::string &name)
{
    static const std::map<std::string, unsigned> since = {
        {"COUNTER_SET_ID", 14},    {"ECE", 14},
        {"TX_MAX_CHUNK_SIZE", 14}, {"RX_MAX_CHUNK_SIZE", 14},
        {"TX_GROW_FACTOR", 14},    {"RX_GROW_FACTOR", 14},
        {"TX_CQE_ZIP_ENABLE", 15}, {"RX_CQE_ZIP_ENABLE", 15},
        {"FLID_ROUTE", 16},        {"REVERSE_SL", 17},
        {"SEND_OVERHEAD", 17},     {"DDP_ENABLE", 18},
        {"ROCE_SUBNETS", 18},      {"ROCE_REACHABILITY_MODE", 19}};
    if (name == "RX_QUEUE_LEN_INIT") /* stock has it only for UD */
        return true;
    if (name == "CQE_ZIPPING_ENABLE")
        return ucx_at_least(15);
    return since.count(name) != 0 && !ucx_at_least(since.at(name));
}

void PrintTo(const KnownSetting &setting, std::ostream *out)
{
    *out << setting.name;
}

const std::vector<KnownSetting> &known_settings()
{
    /* clang-format off */
    static const std::vector<KnownSetting> known = {
        {"ALLOC", "heap", "Configuration.AllocLimitsWhereBuffersComeFrom"},
        {"FAILURE", "warn", "Configuration.FailureSetsTheLevelOfAnEndpointsError"},
        {"MAX_NUM_EPS", "77"},
        {"SEG_SIZE", "4k"},
        {"TX_QUEUE_LEN", "2048"},
        {"TX_MAX_BATCH", "4"},
        {"TX_MAX_POLL", "2"},
        {"TX_MIN_INLINE", "128"},
        {"TX_INLINE_RESP", "32"},
        {"TX_MIN_SGE", "2"},
        {"TX_MAX_BUFS", "96"},
        {"TX_BUFS_GROW", "200"},
        {"TX_MAX_CHUNK_SIZE", "128k"},
        {"TX_GROW_FACTOR", "3"},
        {"RX_QUEUE_LEN", "1000"},
        {"RX_QUEUE_LEN_INIT", "inf", "Growth.QueueStartsAsDeepAsItIsToldTo"},
        {"RX_MAX_BATCH", "4", "Configuration.ReceivesAreRepostedInBatches"},
        {"RX_MAX_POLL", "2"},
        {"RX_INLINE", "32"},
        {"RX_MAX_BUFS", "1000", "Receive.PoolLimitIsHonoured"},
        {"RX_BUFS_GROW", "3000"},
        {"RX_MAX_CHUNK_SIZE", "300k"},
        {"RX_GROW_FACTOR", "3"},
        {"ADDR_TYPE", "ib_global"},
        {"IS_GLOBAL", "y"},
        {"FLID_ROUTE", "n", "Networks.FlidRouteReachesAnotherSubnet"},
        {"SL", "3"},
        {"REVERSE_SL", "3"},
        {"TRAFFIC_CLASS", "32", "Configuration.ReachTheQueuePair"},
        {"HOP_LIMIT", "9", "Configuration.ReachTheQueuePair"},
        {"NUM_PATHS", "3"},
        {"LID_PATH_BITS", "1"},
        {"PKEY", "0x7fff", "Networks.PartitionIsFoundAtItsIndex"},
        {"PATH_MTU", "1024"},
        {"COUNTER_SET_ID", "1"},
        {"AR_ENABLE", "y"},
        {"ROCE_LOCAL_SUBNET", "y", "Networks.RoceSubnetsLimitWhoIsReached"},
        {"ROCE_SUBNET_PREFIX_LEN", "24", "Networks.RoceSubnetsLimitWhoIsReached"},
        {"ROCE_SUBNETS", "127.0.0.0/8", "Networks.RoceSubnetsLimitWhoIsReached"},
        {"ROCE_REACHABILITY_MODE", "all", "Networks.RoceSubnetsLimitWhoIsReached"},
        {"ROCE_PATH_FACTOR", "4", "Networks.RocePathsDifferInTheirUdpSourcePort"},
        {"DM_SIZE", "1k"},
        {"DM_COUNT", "0"},
        {"MMIO_MODE", "db"},
        {"TX_CQE_ZIP_ENABLE", "y"},
        {"RX_CQE_ZIP_ENABLE", "y", "CompressedCqes.OfEachDirectionHaveASettingOfTheirOwn"},
        {"CQE_ZIPPING_ENABLE", "y"},
        {"SEND_OVERHEAD", "bcopy:0.5us,cqe:0.02us,db:0.04us,wqe_fetch:0.35us,wqe_post:0.04us"},
        {"MAX_RD_ATOMIC", "2"},
        {"TIMEOUT", "100ms"},
        {"RETRY_COUNT", "3"},
        {"RNR_TIMEOUT", "10ms"},
        {"RNR_RETRY_COUNT", "3"},
        {"EXP_BACKOFF", "1"},
        {"LOG_ACK_REQ_FREQ", "3"},
        {"ECE", "1"},
        {"DDP_ENABLE", "y"},
        {"FENCE", "none", "Fences.MarkOneRequestEachAndNoneWhenSwitchedOff"},
        {"FC_ENABLE", "n"},
        {"FC_WND_SIZE", "32"},
        {"FC_SOFT_THRESH", "0.75", "Wire.ThresholdsFollowTheirSettingsForEveryKindOfMessage"},
        {"FC_HARD_THRESH", "0.125", "Wire.ThresholdsFollowTheirSettingsForEveryKindOfMessage"},
        {"MAX_GET_ZCOPY", "64k"},
        {"TX_NUM_GET_OPS", "4"},
        {"TX_NUM_GET_BYTES", "4k"},
        {"TX_POLL_ALWAYS", "n", "none: it is the default of stock, and only permits less polling"},
        {"TX_CQ_MODERATION", "4"},
        {"TX_CQ_LEN", "64"},
        {"TX_MAX_BB", "32"},
        {"SRQ_TOPO", "cyclic"},
        {"SIMD", "portable", "RcxStreams.BothWaysOnSeveralEndpoints/portable"},
        {"COALESCE", "y", "Coalescing.BurstOfShortMessagesIsPacked"},
        {"MAX_HOLD_TIME", "1s", "Coalescing.HoldsABurstBackUntilProgress"},
        {"COUNTERS", "y", "Counters.OfOperationsAndBytesAreKeptOnRequest"},
        {"FAILURE_GRACE", "1s", "apps/test_lost_peer.py"},
        {"TRACE", "y", "Counters.TraceShowsEachWqeAndCqeDecoded"},
        {"TM_ENABLE", "y"},
        {"TM_LIST_SIZE", "7"},
        {"TM_SEG_SIZE", "16k"},
        {"TM_MAX_BCOPY", "16k"},
        {"TM_MP_SRQ_ENABLE", "no"},
        {"TM_MP_NUM_STRIDES", "16"},
    };
    /* clang-format on */
    return known;
}
