/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tables of settings. They nest as stock's do, so that a name answers to UCX_IB_, UCX_RC_,
 * UCX_DC_ and a transport's prefix just where stock's would. docs/settings.md is made from them.
 */
#include "uct/ib/config/settings.h"

#include "uct/ib/config/setting_parser.h"
#include "uct/ib/mlx5/dev/adapter.h"

#define AT(member)                   offsetof(rcx_settings_t, member)
#define NUMBER(kind, min, max, also) RCX_SETTING_PARSER(kind, also, min, max, NULL, NULL)
#define COUNT(min, max, also)        NUMBER(RCX_VALUE_COUNT, min, max, also)
#define BYTES(min, max, also)        NUMBER(RCX_VALUE_BYTES, min, max, also)
#define SECONDS(max, also)           NUMBER(RCX_VALUE_SECONDS, 0, max, also)
#define REAL(min, max, also)         NUMBER(RCX_VALUE_REAL, min, max, also)
#define TEXT                         NUMBER(RCX_VALUE_TEXT, 0, 0, 0)
#define PRINTED(words, as)           RCX_SETTING_PARSER(RCX_VALUE_CHOICE, 0, 0, 0, words, as)
#define CHOICE(words)                PRINTED(words, NULL)
#define BUFFERS                      COUNT(1, GIB, RCX_OR_INF | RCX_SIGNED)
#define SWITCH                       CHOICE(rcx_switch_words)

/* All three take n, y, try and auto, of which stock knows two, three or all. */
#define OFFLOAD         PRINTED(rcx_ternary_words, as_switch)
#define TERNARY         PRINTED(rcx_ternary_words, as_ternary)
#define TERNARY_OR_AUTO CHOICE(rcx_ternary_words)

#define KIB 1024.0
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

static const char *const address_types[] = {"auto",      "ib_local", "ib_site_local",
                                            "ib_global", "eth",      NULL};
static const char *const mtus[] = {"default", "512", "1024", "2048", "4096", NULL};
static const char *const reach_modes[] = {"route", "local_subnet", "all", "auto", NULL};
static const char *const stocks_reach_modes[] = {"route", "local_subnet", "all", "route"};
static const char *const fence_modes[] = {"none", "weak", "auto", NULL};
static const char *const as_switch[] = {"n", "y", "y", "y"};
static const char *const as_ternary[] = {"n", "y", "try", "try"};
static const char *const as_on_off[] = {"off", "on", "auto", "auto"};
static const char *const dci_policies[] = {"dcs",  "dcs_quota", "dcs_hybrid",
                                           "rand", "hw_dcs",    NULL};
static const char *const stocks_dci_policies[] = {"dcs", "dcs_quota", "dcs_quota", "rand",
                                                  "dcs_quota"};
static const char *const vector_sets[] = {"auto", "avx2", "portable", NULL};

/* clang-format off */
static const rcx_setting_t ib_fields[] = {
    {"", rcx_release.defaults.allocators, NULL, AT(base),
     RCX_INCLUDING(NULL)},

    {"SEG_SIZE", "8256", "Size of a send or receive buffer, which bounds an active message.\n"
     "It must be the same on both sides.", AT(segment_size),
     BYTES(64, RCX_MAX_SEGMENT, RCX_UNBOUNDED)},

    {"TX_QUEUE_LEN", "256", "WQEBBs, of 64 bytes, in the send ring of an RC endpoint or a DCI,\n"
     "rounded up to a power of two and to 16. A request takes one to four.", AT(tx.queue_length),
     COUNT(1, RCX_TXWQ_MAX_BBS, 0)},
    {"TX_MAX_POLL", "16", "Most send completions that one progress call takes from a queue.",
     AT(tx.max_poll), COUNT(1, 1024, 0)},
    {"TX_INLINE_RESP", "64", "Read responses up to this size, rounded to 32 or 64, arrive inside\n"
     "the CQE; get_zcopy must be longer. Above 32, send CQEs take 128 bytes. 0 turns it off.",
     AT(tx.scatter), BYTES(0, 64 * KIB, 0)},
    {"TX_MAX_BUFS", "inf", "Most send buffers. inf means TX_CQ_LEN, or TX_QUEUE_LEN if that is more.",
     AT(tx.max_buffers), BUFFERS},
    {"TX_BUFS_GROW", "0", "Send buffers to allocate at a time; 0 doubles the pool each time, by\n"
     "16 to 1024.",
     AT(tx.buffers_per_chunk), COUNT(0, RCX_MAX_GROWTH, RCX_UNBOUNDED)},
    {"TX_MAX_CHUNK_SIZE", "128M", "Largest single allocation of send buffers (UCX 1.14 and later).",
     AT(tx.max_chunk_size), BYTES(128 * KIB, 1024 * GIB, RCX_OR_INF)},
    {"TX_GROW_FACTOR", "1", "Each allocation of send buffers is this many times the one before\n"
     "(UCX 1.14 and later).", AT(tx.grow_factor), REAL(1, 1024, 0)},
    {"TX_CQE_ZIP_ENABLE", "n", "Let the adapter compress send CQEs. Needs DEVX.", AT(tx.compress),
     OFFLOAD},
    {"TX_MAX_BATCH", "16", RCX_NO_EFFECT "rcx rings for each request at once, or once for a batch.",
     AT(tx_batch), TEXT},
    {"TX_MIN_INLINE", "64", RCX_NO_EFFECT "a request always has room for 188 inline bytes or more.",
     AT(min_inline), TEXT},
    {"TX_MIN_SGE", "5", RCX_NO_EFFECT "a put or get always has room for 11 buffers or more.", AT(min_sge), TEXT},

    {"RX_QUEUE_LEN", "4095", "Most receive buffers that an interface keeps posted.", AT(rx.queue_length),
     COUNT(1, RCX_SRQ_MAX_ENTRIES - 1, 0)},
    {"RX_QUEUE_LEN_INIT", "127", "Receive buffers to post at first, rounded up to one below a power\n"
     "of two. The queue grows with demand; inf fills it at once.", AT(first_receives), BUFFERS},
    {"RX_MAX_BATCH", "16", "Receive buffers to gather before posting them again; at most a\n"
     "quarter of the queue is used.", AT(rx_batch), COUNT(1, RCX_SRQ_MAX_ENTRIES, 0)},
    {"RX_MAX_POLL", "16", "Most messages that one progress call delivers.", AT(rx.max_poll),
     COUNT(1, 1024, 0)},
    {"RX_INLINE", "64", "Messages up to this size, rounded to 32 or 64, arrive inside the CQE.\n"
     "Above 32, receive CQEs take 128 bytes. 0 turns it off.", AT(rx.scatter),
     BYTES(0, 64 * KIB, 0)},
    {"RX_MAX_BUFS", "inf", "Most receive buffers, posted or kept by the program. At the limit,\n"
     "senders wait and nothing is lost.", AT(rx.max_buffers), BUFFERS},
    {"RX_BUFS_GROW", "0", "Receive buffers to allocate at a time; 0 doubles the pool each time, by\n"
     "at most an eighth of RX_QUEUE_LEN.",
     AT(rx.buffers_per_chunk), COUNT(0, RCX_MAX_GROWTH, RCX_UNBOUNDED)},
    {"RX_MAX_CHUNK_SIZE", "128M", "Largest single allocation of receive buffers (UCX 1.14 and later).",
     AT(rx.max_chunk_size), BYTES(128 * KIB, 1024 * GIB, RCX_OR_INF)},
    {"RX_GROW_FACTOR", "1", "Each allocation of receive buffers is this many times the one before\n"
     "(UCX 1.14 and later).", AT(rx.grow_factor), REAL(1, 1024, 0)},
    {"RX_CQE_ZIP_ENABLE", "n", "Let the adapter compress receive CQEs. Needs DEVX.",
     AT(rx.compress), OFFLOAD},
    {"CQE_ZIPPING_ENABLE", "n", "Both of the CQE_ZIP settings, under the name of UCX 1.13.",
     AT(compress_both), TERNARY},

    {"ADDR_TYPE", "auto", "ib_site_local and ib_global mean IS_GLOBAL=y. The rest follow the port.",
     AT(port.address_type), CHOICE(address_types)},
    {"IS_GLOBAL", "n", "Give every InfiniBand packet a global routing header.", AT(port.is_global),
     SWITCH},
    {"FLID_ROUTE", "y", "Reach other InfiniBand subnets by floating LID, where both ports have one.",
     AT(port.flid_route), SWITCH},
    {"SL", "auto", "Service level; on RoCE, the Ethernet priority, up to 7. auto is 0 unless\n"
     "AR_ENABLE needs another.", AT(port.service_level), COUNT(0, 15, RCX_OR_AUTO)},
    {"REVERSE_SL", "auto", "Service level on which DC peers answer. auto is SL.", AT(dc.reverse_sl),
     COUNT(0, 15, RCX_OR_AUTO)},
    {"AR_ENABLE", "auto", "y picks an InfiniBand service level with adaptive routing, and n one\n"
     "without. From UCX 1.18, QPs allow it where the adapter has it, unless n. Needs DEVX.",
     AT(adaptive_routing), TERNARY_OR_AUTO},
    {"TRAFFIC_CLASS", "auto", "Traffic class of routed packets. auto is 106 on RoCE v2, unless the\n"
     "host has set one for the port, and else 0.", AT(port.traffic_class),
     COUNT(0, 255, RCX_OR_AUTO)},
    {"HOP_LIMIT", "255", "Hop limit of routed packets.", AT(port.hop_limit), COUNT(0, 255, 0)},
    {"NUM_PATHS", "auto", "Connections that UCP may make between two ports. auto follows the LID\n"
     "path bits, the bond and the link's speed.", AT(port.paths), COUNT(1, 255, RCX_OR_AUTO)},
    {"LID_PATH_BITS", "0", "Low LID bits that the paths use in turn, as a list like 0,2-5.",
     AT(port.lid_path_bits), TEXT},
    {"PKEY", "auto", "InfiniBand partition. auto takes the first with full membership.",
     AT(port.pkey), NUMBER(RCX_VALUE_PKEY, 0, 0xffff, RCX_OR_AUTO | RCX_UNBOUNDED)},
    {"PATH_MTU", "default", "Largest packet; by default the port's. A connection takes the smaller\n"
     "of its two sides' values.", AT(port.mtu), CHOICE(mtus)},
    {"COUNTER_SET_ID", "auto", "The adapter's counter set for the QPs. Needs DEVX. auto is the\n"
     "port's own set, which its hw_counters show.",
     AT(counter_set), COUNT(0, 254, RCX_OR_AUTO | RCX_UNBOUNDED)},

    {"ROCE_REACHABILITY_MODE", "auto", "Which RoCE v2 peers count as reachable: those that the GID's\n"
     "network device has the best route to, those on the local subnet, or all. Unset or auto,\n"
     "it is route from UCX 1.19, and before that ignores routes as stock does.", AT(port.reach_mode),
     PRINTED(reach_modes, stocks_reach_modes)},
    {"ROCE_LOCAL_SUBNET", "n", "y means ROCE_REACHABILITY_MODE=local_subnet.", AT(port.local_subnet),
     SWITCH},
    {"ROCE_SUBNET_PREFIX_LEN", "auto", "Prefix length of the local subnet. auto takes the network\n"
     "device's, and inf the whole address.", AT(port.prefix_length),
     COUNT(0, 128, RCX_OR_AUTO | RCX_OR_INF)},
    {"ROCE_SUBNETS", "all", "Subnets from which to choose the GID, as a list like\n"
     "10.0.0.0/8,fd00::/16. A leading ^ lists those to avoid.", AT(port.subnets), TEXT},
    {"ROCE_PATH_FACTOR", "1", "Step between the UDP source ports of a connection's paths.",
     AT(port.path_factor), COUNT(0, 16383, 0)},

    {"MMIO_MODE", "auto", "How to tell the adapter of a request. bf_post writes it by BlueFlame from\n"
     "one thread; bf_post_mt also flushes, so that threads may take turns; db writes a doorbell;\n"
     "db_lock does so under a lock. auto takes the fastest that is safe.", AT(mmio_mode),
     CHOICE(rcx_mmio_mode_names)},
    {"DM_SIZE", "2K", "Size of a send buffer in device memory, and so the limit of short sends.",
     AT(dm_size), BYTES(0, 64 * KIB, 0)},
    {"DM_COUNT", "1", "Send buffers in device memory for each worker; 0 turns them off.",
     AT(dm_count), COUNT(0, 4096, 0)},
    {"SEND_OVERHEAD", rcx_release.defaults.send_overhead,
     "Costs of a send, from which UCP chooses its protocols. A time without a name sets all.\n"
     "As in stock, the default on UCX 1.13 counts wqe_post alone.",
     AT(send_overhead), TEXT},
    {0}};

/* uct_config_get of UCX 1.13 joins the prefixes, and stock has RC_ twice before IB_. */
static const rcx_setting_t inner_rc_fields[] = {
    {"IB_", "", NULL, 0, RCX_INCLUDING(ib_fields)},
    {0}};

static const rcx_setting_t rc_fields[] = {
    {"RC_", "", NULL, 0, RCX_INCLUDING(inner_rc_fields)},

    {"TIMEOUT", "1s", "Time to wait for an acknowledgement before a retry, rounded to 4.096 us times\n"
     "a power of two. inf waits for ever.", AT(timeout), SECONDS(8800, RCX_OR_INF | RCX_SIGNED)},
    {"RETRY_COUNT", "7", "Retries after a time-out, before the endpoint fails.", AT(retries),
     COUNT(0, 7, 0)},
    {"EXP_BACKOFF", "0", "Each retry multiplies the time-out by 2 to this power. Needs DEVX.",
     AT(log_backoff), COUNT(0, 15, 0)},
    {"RNR_TIMEOUT", "1ms", "Time that a sender is told to wait when no receive buffer is posted,\n"
     "rounded to the nearest that the adapter has.", AT(rnr_timeout), SECONDS(60, RCX_OR_INF)},
    {"RNR_RETRY_COUNT", "7", "Retries when the peer has no receive buffer; 7 means for ever.",
     AT(rnr_retries), COUNT(0, 7, 0)},
    {"LOG_ACK_REQ_FREQ", "8", "Ask for an acknowledgement at least once in 2 to this power packets.\n"
     "Needs DEVX.", AT(log_ack_frequency), COUNT(0, 8, 0)},
    {"MAX_RD_ATOMIC", "auto", "Reads and atomics that a connection has on the wire. auto is the\n"
     "device's maximum. It must be the same on both sides.", AT(reads), COUNT(1, 128, RCX_OR_AUTO)},
    {"ECE", rcx_release.defaults.ece, "Options of enhanced connection establishment, such as selective repeat, in\n"
     "the adapter's encoding. 0 asks for none; auto and inf, for all. As in stock, the default is 0\n"
     "before UCX 1.22, then auto.", AT(ece), COUNT(0, UINT32_MAX, RCX_OR_AUTO | RCX_OR_INF)},
    {"DDP_ENABLE", "try", "Direct data placement: sends too may arrive out of order. y also overrides\n"
     "the adapter's own setting. It must be the same on both sides (UCX 1.18 and later).",
     AT(direct_placement), TERNARY},
    {"FENCE", "auto", "weak makes a fence order the next put, get or atomic, and none ignores\n"
     "fences. auto is weak where relaxed ordering, PCI atomics or the fabric may reorder.",
     AT(fence), CHOICE(fence_modes)},

    {"FC_ENABLE", "y", "Limit unacknowledged active messages by credits. With n, a peer's requests\n"
     "for credits are still answered.", AT(flow_control), SWITCH},
    {"FC_WND_SIZE", "512", "Credits of an endpoint; at most RX_QUEUE_LEN are used.", AT(window),
     COUNT(1, GIB, RCX_OR_INF)},
    {"FC_HARD_THRESH", "0.25", "With this share left, ask for more at once. Must be above 0.",
     AT(hard_threshold), REAL(0, 1, RCX_UNBOUNDED)},

    {"MAX_GET_ZCOPY", "auto", "Longest get_zcopy; at most the port's limit is used.", AT(max_get),
     BYTES(1, 1024 * GIB, RCX_OR_AUTO | RCX_OR_INF)},
    {"TX_NUM_GET_BYTES", "inf", "Start no get while an interface has this many bytes of gets in\n"
     "flight. A limit makes gets cost more.", AT(get_bytes),
     BYTES(1, 1024 * GIB, RCX_OR_AUTO | RCX_OR_INF)},
    {"TX_NUM_GET_OPS", "", RCX_NO_EFFECT "TX_NUM_GET_BYTES has taken its place.", AT(get_operations),
     TEXT},
    {"TX_POLL_ALWAYS", "y", "With either value, rcx looks for send completions in every progress\n"
     "call.", AT(poll_always), SWITCH},
    {"TX_MAX_BB", "inf", "Most WQEBBs in flight on an endpoint.", AT(max_bbs),
     COUNT(RCX_BLUEFLAME_BBS, GIB, RCX_OR_INF)},
    {"SRQ_TOPO", "cyclic_emulated", "Kinds of receive queue, in order of preference. list posts\n"
     "buffers in the order in which they come back. cyclic posts them in place, needs DEVX, and stops\n"
     "behind a sender that dies in mid-message. cyclic_emulated is in place until then, and then a list.\n"
     "Direct data placement takes list.",
     AT(srq_topologies), TEXT},

    {"TM_ENABLE", "n", "Let the adapter match tags. It must be the same on both sides.", AT(tags),
     OFFLOAD},
    {"TM_LIST_SIZE", "1024", "Most receives in the adapter's tag list; at most the device's limit\n"
     "is used.", AT(tag_list_size), COUNT(1, GIB, RCX_OR_INF)},
    {"TM_SEG_SIZE", "48K", "Longest copied tag message, with its 16-byte header. TM_MAX_BCOPY is\n"
     "another name for it.",
     AT(tag_segment_size), BYTES(64, RCX_MAX_SEGMENT, RCX_UNBOUNDED)},
    {"TM_MAX_BCOPY", NULL, "", AT(tag_segment_size), BYTES(64, RCX_MAX_SEGMENT, RCX_UNBOUNDED)},
    {"TM_MP_SRQ_ENABLE", "try", "Receive unexpected tag messages packet by packet, into buffers of\n"
     "one MTU, which then also bounds active messages. Needs DEVX.", AT(multi_packet), TERNARY},
    {"TM_MP_NUM_STRIDES", "8", "Buffers in a multi-packet receive entry: 8 or 16.", AT(strides),
     COUNT(8, 16, RCX_OR_AUTO)},
    {0}};

static const rcx_setting_t rc_only_fields[] = {
    {"FC_SOFT_THRESH", "0.5", "With this share of credits left, ask for more with the peer's next\n"
     "message. Must lie between FC_HARD_THRESH and 1.", AT(soft_threshold), REAL(0, 1, RCX_UNBOUNDED)},
    {"TX_CQ_MODERATION", "64", "Ask for a send completion at least once in this many WQEBBs, rounded\n"
     "down to a power of two, and to a quarter of the ring.", AT(moderation),
     COUNT(0, GIB, RCX_OR_INF)},
    {"TX_CQ_LEN", "4096", "Entries in the first send CQ, rounded up to a power of two and to 128;\n"
     "at least 8 times a TX_QUEUE_LEN above 512. rcx adds CQs as endpoints need them.", AT(cq_length), COUNT(1, 4 * MIB, 0)},
    {0}};

enum { FIRST_OF_RCX = 2 };

static const rcx_setting_t rc_mlx5_fields[] = {
    {"RC_", "MAX_NUM_EPS=256", NULL, 0, RCX_INCLUDING(rc_fields)},
    {"RC_", "", NULL, 0, RCX_INCLUDING(rc_only_fields)},

    [FIRST_OF_RCX] =
    {"SIMD", "auto", "Vector instructions of the data path. portable is SSE2 on x86-64 and NEON on\n"
     "AArch64. auto takes AVX2 where the processor has it.", AT(simd), CHOICE(vector_sets)},
    {"COALESCE", "n", "Let the requests of a burst share doorbells, and pack its short active messages\n"
     "for peers that run rcx. Starts a thread, which rings for a program that has gone away.",
     AT(coalesce), SWITCH},
    {"MAX_HOLD_TIME", "200us", "How long COALESCE may keep a request back from the adapter. That thread wakes five\n"
     "times in this time while there are bursts.", AT(max_hold_time), NUMBER(RCX_VALUE_SECONDS, 50e-6, 100, 0)},
    {"COUNTERS", "n", "Count operations and bytes by kind, and print them when the interface\n"
     "closes. Slows the data path.", AT(counters), SWITCH},
    {"FAILURE_GRACE", "10s", "How long a UCP program may wait, with nothing completing, after a failure that it does\n"
     "not handle and that UCP hides. Then rcx ends it. inf waits for ever.", AT(failure_grace), SECONDS(8800, RCX_OR_INF)},
    {"TRACE", "n", "Print each WQE and CQE, decoded. Slows the data path a lot.", AT(trace), SWITCH},
    {0}};

static const rcx_setting_t dc_fields[] = {
    /* Here stock has RC_ once before IB_. */
    {"RC_", "IB_TX_QUEUE_LEN=128", NULL, 0, RCX_INCLUDING(inner_rc_fields)},
    {"RC_", "", NULL, 0, RCX_INCLUDING(&rc_fields[1])},

    {"NUM_DCI", rcx_release.defaults.initiators, "Most DC initiators, and so most peers with requests in flight at one\n"
     "time. They are made as they are needed. As in stock, the default is 8 before UCX 1.18, then 32.",
     AT(dc.initiators), COUNT(1, 4096, 0)},
    {"TX_POLICY", "dcs_quota", "How initiators are lent. With dcs, an endpoint keeps one while it has\n"
     "requests in flight. With dcs_quota, it also yields after QUOTA if others wait. The rest mean\n"
     "dcs_quota.", AT(dc.policy), PRINTED(dci_policies, stocks_dci_policies)},
    {"QUOTA", "32", "WQEBBs that an endpoint may post in one turn, while others wait for an initiator.",
     AT(dc.quota), COUNT(0, GIB, RCX_OR_INF)},
    {"FC_HARD_REQ_TIMEOUT", "5s", "An endpoint that is held up for credits asks again after this time,\n"
     "rounded up to seconds. So it finds out if its peer has died.", AT(dc.request_timeout),
     SECONDS(8800, RCX_OR_INF)},
    {"DCI_FULL_HANDSHAKE", "n", "Initiators wait for a connection before they send, which costs\n"
     "latency and loses less when packets drop. Needs DEVX.", AT(dc.dci_handshake), TERNARY},
    {"DCT_FULL_HANDSHAKE", "n", "The target asks that of every initiator. Needs DEVX.",
     AT(dc.dct_handshake), TERNARY},
    {"LAG_PORT_AFFINITY", "auto", "The paths to a peer take the ports of a bond in turn. auto leaves\n"
     "the choice to a bond that goes by a hash.",
     AT(dc.dci_affinity), PRINTED(rcx_ternary_words, as_on_off)},
    {"DCT_PORT_AFFINITY", "default", "The port of a bond that answers: default, random, or its number.",
     AT(dc.dct_affinity), TEXT},
    {"DCI_KA_FULL_HANDSHAKE", "no", "Has no effect: keepalives take the same initiators as data.",
     AT(dc.keepalive_handshake), TEXT},
    {"RAND_DCI_SEED", "0", "Has no effect: it is for stock's rand policy.", AT(dc.seed), TEXT},
    {"NUM_DCI_CHANNELS", "1", "Has no effect: it is for stock's hw_dcs policy.", AT(dc.channels), TEXT},
    {"DCIS_INITIAL_CAPACITY", "auto", "Has no effect: rcx keeps initiators in a list.", AT(dc.capacity),
     TEXT},
    {0}};

static const rcx_setting_t ud_fields[] = {
    {"COMPACT_AV", "y", "Name the peer in 16 bytes of each DC request, and not in 48, where the adapter\n"
     "and the route allow it.", AT(dc.short_av), SWITCH},
    {0}};

static const rcx_setting_t dc_mlx5_fields[] = {
    {"DC_", "", NULL, 0, RCX_INCLUDING(dc_fields)},
    {"UD_", "", NULL, 0, RCX_INCLUDING(ud_fields)},
    /* What a user asks of rcx holds for both transports, unless DC is told otherwise. */
    {"RC_MLX5_", "", NULL, 0, RCX_INCLUDING(&rc_mlx5_fields[FIRST_OF_RCX])},
    {0}};

static const rcx_setting_t xrc_mlx5_fields[] = {
    {"RC_MLX5_", "MAX_NUM_EPS=inf", NULL, 0, RCX_INCLUDING(rc_mlx5_fields)},
    {"CONNECT_TIMEOUT", "30s", "How long an endpoint waits for the peer to answer its handshake. The peer\n"
     "need not call progress for that.", AT(xrc.connect_timeout), SECONDS(8800, RCX_OR_INF)},
    {"FC_MIN_WND", "8", "Credits that every sender gets, and so the messages that a batch is sure of.\n"
     "Each has a receive buffer behind it. Busy senders get more, up to FC_WND_SIZE.",
     AT(xrc.least_window), COUNT(1, GIB, 0)},
    {0}};
/* clang-format on */

const rcx_setting_t *const rcx_settings_tables[RCX_SERVICES] = {[RCX_SERVICE_RC] = rc_mlx5_fields,
                                                                [RCX_SERVICE_DC] = dc_mlx5_fields,
                                                                [RCX_SERVICE_XRC] =
                                                                    xrc_mlx5_fields};

bool rcx_setting_is_rcx_only(const rcx_setting_t *field)
{
    return (uintptr_t)field - (uintptr_t)rc_mlx5_fields < sizeof(rc_mlx5_fields) ||
           (uintptr_t)field - (uintptr_t)xrc_mlx5_fields < sizeof(xrc_mlx5_fields);
}
