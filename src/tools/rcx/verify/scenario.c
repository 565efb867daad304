/* SPDX-License-Identifier: BSD-3-Clause */
/* The set-ups that are verified: who runs which transport, with what settings. */
#include "tools/rcx/verify/scenario.h"

#include "tools/rcx/support/macros.h"

#define RCX      TRANSPORT_RCX
#define STOCK    TRANSPORT_RC_MLX5
#define RCX_DC   TRANSPORT_RCX_DC
#define STOCK_DC TRANSPORT_DC_MLX5
#define RCX_XRC  TRANSPORT_RCX_XRC
#define DATA     (CHECKS_MESSAGES | CHECKS_MEMORY | CHECKS_ATOMICS)
#define OURS     (DATA | CHECKS_EXTENSIONS)
#define ORDERED  (OURS | CHECKS_ORDER)
#define ALWAYS   DEMANDS_NOTHING
#define OFFERED  DEMANDS_SETTINGS

/*
 * Stock alone comes first: if that fails, the fabric is at fault and not rcx. It makes no atomics,
 * which some versions of stock misplace between themselves where there is no DEVX.
 */
const struct scenario scenarios[] = {
    {"stock-alone", {STOCK, STOCK}, CHECKS_MESSAGES | CHECKS_MEMORY | CHECKS_SPEED, ALWAYS, {NULL}},
    {"defaults", {RCX, RCX}, OURS | CHECKS_SPEED, ALWAYS, {NULL}},
    {"stock-peer", {RCX, STOCK}, DATA, ALWAYS, {NULL}},
    {"bf_post", {RCX, RCX}, OURS, OFFERED, {"UCX_RC_MLX5_MMIO_MODE=bf_post"}},
    {"bf_post_mt", {RCX, RCX}, OURS, OFFERED, {"UCX_RC_MLX5_MMIO_MODE=bf_post_mt"}},
    {"db", {RCX, RCX}, OURS, ALWAYS, {"UCX_RC_MLX5_MMIO_MODE=db"}},
    {"db_lock", {RCX, RCX}, OURS, ALWAYS, {"UCX_RC_MLX5_MMIO_MODE=db_lock"}},
    {"portable", {RCX, RCX}, OURS, ALWAYS, {"UCX_RC_MLX5_SIMD=portable"}},
    {"no-devx", {RCX, RCX}, OURS, ALWAYS, {"UCX_IB_MLX5_DEVX=n"}},
    {"srq-list", {RCX, RCX}, OURS, ALWAYS, {"UCX_RC_MLX5_SRQ_TOPO=list"}},
    {"srq-cyclic",
     {RCX, RCX},
     OURS,
     OFFERED,
     {"UCX_RC_MLX5_SRQ_TOPO=cyclic", "UCX_RC_MLX5_DDP_ENABLE=n"}},
    {"srq-cyclic-emulated",
     {RCX, RCX},
     OURS,
     OFFERED,
     {"UCX_RC_MLX5_SRQ_TOPO=cyclic_emulated", "UCX_RC_MLX5_DDP_ENABLE=n"}},
    {"no-device-memory", {RCX, RCX}, OURS, ALWAYS, {"UCX_RC_MLX5_DM_COUNT=0"}},
    {"small-cqes",
     {RCX, RCX},
     OURS,
     ALWAYS,
     {"UCX_RC_MLX5_RX_INLINE=0", "UCX_RC_MLX5_TX_INLINE_RESP=0"}},
    {"compressed-cqes",
     {RCX, RCX},
     OURS,
     OFFERED,
     {"UCX_RC_MLX5_RX_CQE_ZIP_ENABLE=y", "UCX_RC_MLX5_TX_CQE_ZIP_ENABLE=y"}},
    {"relaxed-ordering", {RCX, RCX}, OURS, OFFERED, {"UCX_IB_PCI_RELAXED_ORDERING=on"}},
    {"adaptive-routing", {RCX, RCX}, OURS, OFFERED, {"UCX_RC_MLX5_AR_ENABLE=y"}},
    {"gpu-memory", {RCX, RCX}, CHECKS_GPU, ALWAYS, {"UCX_RC_MLX5_TX_INLINE_RESP=0"}},
    {"tags",
     {RCX, RCX},
     DATA | CHECKS_TAGS,
     OFFERED,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_RC_MLX5_TM_MP_SRQ_ENABLE=n"}},
    {"tags-multi-packet",
     {RCX, RCX},
     DATA | CHECKS_TAGS,
     OFFERED,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_RC_MLX5_TM_MP_SRQ_ENABLE=y"}},
    {"tags-no-devx",
     {RCX, RCX},
     DATA | CHECKS_TAGS,
     OFFERED,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_IB_MLX5_DEVX=n"}},
    {"tags-stock-peer",
     {RCX, STOCK},
     DATA | CHECKS_TAGS,
     OFFERED,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_RC_MLX5_TM_MP_SRQ_ENABLE=n"}},
    {"tags-mp-stock-peer",
     {RCX, STOCK},
     DATA | CHECKS_TAGS,
     OFFERED,
     {"UCX_RC_MLX5_TM_ENABLE=y", "UCX_RC_MLX5_TM_MP_SRQ_ENABLE=y"}},
    {"dc-stock-alone", {STOCK_DC, STOCK_DC}, CHECKS_MESSAGES | CHECKS_MEMORY, ALWAYS, {NULL}},
    {"dc", {RCX_DC, RCX_DC}, OURS, ALWAYS, {NULL}},
    {"dc-stock-peer", {RCX_DC, STOCK_DC}, DATA, ALWAYS, {NULL}},
    {"dc-no-devx", {RCX_DC, RCX_DC}, OURS, ALWAYS, {"UCX_IB_MLX5_DEVX=n"}},
    {"dc-long-address", {RCX_DC, RCX_DC}, OURS, ALWAYS, {"UCX_DC_MLX5_COMPACT_AV=n"}},
    {"dc-one-initiator", {RCX_DC, RCX_DC}, OURS, ALWAYS, {"UCX_DC_MLX5_NUM_DCI=1"}},
    {"dc-tags", {RCX_DC, RCX_DC}, DATA | CHECKS_TAGS, OFFERED, {"UCX_DC_MLX5_TM_ENABLE=y"}},
    {"dc-tags-stock-peer",
     {RCX_DC, STOCK_DC},
     DATA | CHECKS_TAGS,
     OFFERED,
     {"UCX_DC_MLX5_TM_ENABLE=y"}},
    {"ordering-0",
     {RCX, RCX},
     ORDERED,
     DEMANDS_LEVEL_0,
     {"UCX_RC_MLX5_AR_ENABLE=n", "UCX_RC_MLX5_DDP_ENABLE=n"}},
    {"ordering-1",
     {RCX, RCX},
     ORDERED,
     DEMANDS_LEVEL_1,
     {"UCX_RC_MLX5_AR_ENABLE=try", "UCX_RC_MLX5_DDP_ENABLE=n"}},
    {"ordering-2",
     {RCX, RCX},
     ORDERED,
     DEMANDS_LEVEL_2,
     {"UCX_RC_MLX5_AR_ENABLE=try", "UCX_RC_MLX5_DDP_ENABLE=y"}},
    {"ece", {RCX, RCX}, OURS, DEMANDS_ECE, {"UCX_RC_MLX5_ECE=auto"}},
    {"dc-ordering-0",
     {RCX_DC, RCX_DC},
     ORDERED,
     DEMANDS_LEVEL_0,
     {"UCX_DC_MLX5_AR_ENABLE=n", "UCX_DC_MLX5_DDP_ENABLE=n"}},
    {"dc-ordering-1",
     {RCX_DC, RCX_DC},
     ORDERED,
     DEMANDS_LEVEL_1,
     {"UCX_DC_MLX5_AR_ENABLE=try", "UCX_DC_MLX5_DDP_ENABLE=n"}},
    {"dc-ordering-2",
     {RCX_DC, RCX_DC},
     ORDERED,
     DEMANDS_LEVEL_2,
     {"UCX_DC_MLX5_AR_ENABLE=try", "UCX_DC_MLX5_DDP_ENABLE=y"}},
    {"dc-ece", {RCX_DC, RCX_DC}, OURS, DEMANDS_ECE, {"UCX_DC_MLX5_ECE=auto"}},
    {"xrc", {RCX_XRC, RCX_XRC}, OURS, ALWAYS, {NULL}},
    {"xrc-least-window", {RCX_XRC, RCX_XRC}, OURS, ALWAYS, {"UCX_XRC_MLX5_FC_WND_SIZE=8"}},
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
