/* SPDX-License-Identifier: BSD-3-Clause */
/* The set-ups that are verified: who runs which transport, with what settings. */
#include "tools/rcx/verify/scenario.h"

#include "tools/rcx/support/macros.h"

#define RCX      TRANSPORT_RCX
#define STOCK    TRANSPORT_RC_MLX5
#define RCX_DC   TRANSPORT_RCX_DC
#define STOCK_DC TRANSPORT_DC_MLX5
#define DATA     (CHECKS_MESSAGES | CHECKS_MEMORY | CHECKS_ATOMICS)
#define OURS     (DATA | CHECKS_EXTENSIONS)

/*
 * Stock alone comes first: if that fails, the fabric is at fault and not rcx. It makes no atomics,
 * which some versions of stock misplace between themselves where there is no DEVX.
 */
const struct scenario scenarios[] = {
    {"stock-alone", {STOCK, STOCK}, CHECKS_MESSAGES | CHECKS_MEMORY | CHECKS_SPEED, false, {NULL}},
    {"defaults", {RCX, RCX}, OURS | CHECKS_SPEED, false, {NULL}},
    {"stock-peer", {RCX, STOCK}, DATA, false, {NULL}},
    {"bf_post", {RCX, RCX}, OURS, true, {"UCX_RC_MLX5_MMIO_MODE=bf_post"}},
    {"bf_post_mt", {RCX, RCX}, OURS, true, {"UCX_RC_MLX5_MMIO_MODE=bf_post_mt"}},
    {"db", {RCX, RCX}, OURS, false, {"UCX_RC_MLX5_MMIO_MODE=db"}},
    {"db_lock", {RCX, RCX}, OURS, false, {"UCX_RC_MLX5_MMIO_MODE=db_lock"}},
    {"portable", {RCX, RCX}, OURS, false, {"UCX_RC_MLX5_SIMD=portable"}},
    {"no-devx", {RCX, RCX}, OURS, false, {"UCX_IB_MLX5_DEVX=n"}},
    {"srq-list", {RCX, RCX}, OURS, false, {"UCX_RC_MLX5_SRQ_TOPO=list"}},
    {"srq-cyclic", {RCX, RCX}, OURS, true, {"UCX_RC_MLX5_SRQ_TOPO=cyclic"}},
    {"srq-cyclic-emulated", {RCX, RCX}, OURS, true, {"UCX_RC_MLX5_SRQ_TOPO=cyclic_emulated"}},
    {"no-device-memory", {RCX, RCX}, OURS, false, {"UCX_RC_MLX5_DM_COUNT=0"}},
    {"small-cqes",
     {RCX, RCX},
     OURS,
     false,
     {"UCX_RC_MLX5_RX_INLINE=0", "UCX_RC_MLX5_TX_INLINE_RESP=0"}},
    {"compressed-cqes",
     {RCX, RCX},
     OURS,
     true,
     {"UCX_RC_MLX5_RX_CQE_ZIP_ENABLE=y", "UCX_RC_MLX5_TX_CQE_ZIP_ENABLE=y"}},
    {"relaxed-ordering", {RCX, RCX}, OURS, true, {"UCX_IB_PCI_RELAXED_ORDERING=on"}},
    {"adaptive-routing", {RCX, RCX}, OURS, true, {"UCX_RC_MLX5_AR_ENABLE=y"}},
    {"gpu-memory", {RCX, RCX}, CHECKS_GPU, false, {"UCX_RC_MLX5_TX_INLINE_RESP=0"}},
    {"tags",
     {RCX, RCX},
     DATA | CHECKS_TAGS,
     true,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_RC_MLX5_TM_MP_SRQ_ENABLE=n"}},
    {"tags-multi-packet",
     {RCX, RCX},
     DATA | CHECKS_TAGS,
     true,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_RC_MLX5_TM_MP_SRQ_ENABLE=y"}},
    {"tags-no-devx",
     {RCX, RCX},
     DATA | CHECKS_TAGS,
     true,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_IB_MLX5_DEVX=n"}},
    {"tags-stock-peer",
     {RCX, STOCK},
     DATA | CHECKS_TAGS,
     true,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_RC_MLX5_TM_MP_SRQ_ENABLE=n"}},
    {"tags-mp-stock-peer",
     {RCX, STOCK},
     DATA | CHECKS_TAGS,
     true,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_RC_MLX5_TM_MP_SRQ_ENABLE=y"}},
    {"dc-stock-alone", {STOCK_DC, STOCK_DC}, CHECKS_MESSAGES | CHECKS_MEMORY, false, {NULL}},
    {"dc", {RCX_DC, RCX_DC}, OURS, false, {NULL}},
    {"dc-stock-peer", {RCX_DC, STOCK_DC}, DATA, false, {NULL}},
    {"dc-no-devx", {RCX_DC, RCX_DC}, OURS, false, {"UCX_IB_MLX5_DEVX=n"}},
    {"dc-long-address", {RCX_DC, RCX_DC}, OURS, false, {"UCX_DC_MLX5_COMPACT_AV=n"}},
    {"dc-one-initiator", {RCX_DC, RCX_DC}, OURS, false, {"UCX_DC_MLX5_NUM_DCI=1"}},
    {"dc-tags", {RCX_DC, RCX_DC}, DATA | CHECKS_TAGS, true, {"UCX_DC_MLX5_TM_ENABLE=y"}},
    {"dc-tags-stock-peer",
     {RCX_DC, STOCK_DC},
     DATA | CHECKS_TAGS,
     true,
     {"UCX_DC_MLX5_TM_ENABLE=y"}},
};

const size_t scenario_count = COUNT_OF(scenarios);
_Static_assert(COUNT_OF(scenarios) <= 64, "a choice of scenarios has 64 bits");

void scenario_print(FILE *stream, const struct scenario *scenario)
{
    fprintf(stream, "%-*s%s with %s", SCENARIO_NAME_WIDTH, scenario->name,
            transport_name(scenario->transports[0]), transport_name(scenario->transports[1]));
    for (const char *const *setting = scenario->settings; *setting != NULL; setting++) {
        fprintf(stream, ", %s", *setting);
    }
    fputc('\n', stream);
}
