/* SPDX-License-Identifier: BSD-3-Clause */
/* A DC interface as its peers see it: its address, its queues, and what it makes of their input. */
#include "common/extensions.h"
#include "common/rerun.h"
#include "common/variables.h"
#include "uct/fan_out.h"

#include <infiniband/mlx5dv.h>

namespace
{

CASES_ONLY_IF("DcAddress.*:DcTarget.*", on_dc(), "it is about DC");
CASES_ONLY_IF("DcTarget.*", on_rcx() && sim::present(),
              "it looks into rcx's queues in the simulator");

using DcAddress = FanOut;

TEST_F(DcAddress, IsTheTargetsNumberAnAtomicIdAndFlags)
{
    enum {
        version_bits = 0x06,
        version_2 = 0x04,
        has_flush_key = 0x08,
        unknown = 0xc0
    };
    const Node &node = add_node();
    const std::string address = node.address().iface;
    const bool has_key = ucx_at_least(14) && profile().devx;
    ASSERT_EQ(has_key ? 7U : 5U, address.size());
    EXPECT_EQ(has_key ? has_flush_key : 0, address[4] & (has_flush_key | unknown));
    EXPECT_EQ(profile().device_memory || !profile().devx, (address[4] & version_bits) == version_2);
    EXPECT_EQ(0U, node.attr.ep_addr_len);
}

TEST_F(DcAddress, OfAnotherVersionOrWithTagsIsUnreachable)
{
    const Node &node = add_node();
    ASSERT_TRUE(node.reaches(node.address()));
    for (char flags : {0x01, 0x06}) {
        Address other = node.address();
        other.iface[4] ^= flags;
        EXPECT_FALSE(node.reaches(other)) << int{flags};
    }
}

ONLY_IF(on_rcx(), "stock checks only if it is built to");
TEST_F(DcAddress, IsNeededToCreateAnEndpoint)
{
    logs::capture();
    uct_ep_params_t params = {};
    params.field_mask = UCT_EP_PARAM_FIELD_IFACE;
    params.iface = add_node().iface;
    uct_ep_h handle;
    EXPECT_EQ(UCS_ERR_INVALID_PARAM, uct_ep_create(&params, &handle));
    EXPECT_EQ(1U, logs::count({"needs the peer's device and interface addresses"}));
}

ONLY_IF(ucx_at_least(16), "UCX has no such call");
TEST_F(DcAddress, TellsWhetherAnEndpointLeadsThere)
{
    open_pair();
    EXPECT_TRUE(v2::is_connected(*ep, receiver->address()));
    EXPECT_FALSE(v2::is_connected(*ep, sender->address()));
}

/* A bare DCI on the first port, which sends any bytes. */
class RawInitiator
{
public:
    RawInitiator()
    {
        ibv_device **list = ibv_get_device_list(nullptr);
        context_ = ibv_open_device(list[0]);
        ibv_free_device_list(list);
        ibv_port_attr port;
        ibv_query_port(context_, 1, &port);

        ibv_qp_init_attr_ex init = {};
        mlx5dv_qp_init_attr initiator = {};
        init.pd = ibv_alloc_pd(context_);
        init.send_cq = init.recv_cq = ibv_create_cq(context_, 4, nullptr, nullptr, 0);
        init.cap = {2, 0, 1, 0, 64};
        init.qp_type = IBV_QPT_DRIVER;
        init.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
        init.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
        initiator.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC;
        initiator.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
#if HAVE_DECL_MLX5DV_QP_CREATE_OOO_DP
        if (profile().places_directly) {
            initiator.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
            initiator.create_flags = MLX5DV_QP_CREATE_OOO_DP;
        }
#endif
        qp_ = mlx5dv_create_qp(context_, &init, &initiator);
        if (qp_ == nullptr)
            give_up("cannot make a DCI");

        ibv_qp_attr attr = {};
        attr.port_num = attr.ah_attr.port_num = attr.max_rd_atomic = 1;
        attr.ah_attr.dlid = port.lid;
        attr.path_mtu = port.active_mtu;
        attr.timeout = 18;
        attr.retry_cnt = attr.rnr_retry = 7;
        for (auto [state, mask] :
             {std::pair{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT},
              {IBV_QPS_RTR, IBV_QP_PATH_MTU | IBV_QP_AV},
              {IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                                IBV_QP_MAX_QP_RD_ATOMIC}}) {
            attr.qp_state = state;
            if (ibv_modify_qp(qp_, &attr, mask | IBV_QP_STATE) != 0)
                give_up("cannot bring a DCI up");
        }
        ah_ = ibv_create_ah(init.pd, &attr.ah_attr);
    }

    RawInitiator(const RawInitiator &) = delete;

    ~RawInitiator()
    {
        ibv_pd *pd = qp_->pd;
        ibv_cq *cq = qp_->send_cq;
        ibv_destroy_qp(qp_);
        ibv_destroy_ah(ah_);
        ibv_destroy_cq(cq);
        ibv_dealloc_pd(pd);
        ibv_close_device(context_);
    }

    void send(uint32_t dct, std::string bytes, std::optional<uint32_t> immediate = {})
    {
        ibv_qp_ex *qp = ibv_qp_to_qp_ex(qp_);
        ibv_wr_start(qp);
        qp->wr_flags = IBV_SEND_SIGNALED;
        immediate ? ibv_wr_send_imm(qp, *immediate) : ibv_wr_send(qp);
        mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), ah_, dct, 0x1ee7a330);
        ibv_wr_set_inline_data(qp, bytes.data(), bytes.size());
        ASSERT_EQ(0, ibv_wr_complete(qp));
        ibv_wc result;
        progress_until([&] { return ibv_poll_cq(qp_->send_cq, 1, &result) == 1; });
        ASSERT_EQ(IBV_WC_SUCCESS, result.status);
    }

private:
    ibv_context *context_;
    ibv_qp *qp_;
    ibv_ah *ah_;
};

using DcTarget = FanOut;

ONLY_IF(profile().infiniband, "the bare initiator sends by LID");
TEST_F(DcTarget, DropsMalformedFlowControlAndIgnoresGrantsThatItNeverAskedFor)
{
    open_pair(quick_timeouts() + Settings{{"FC_WND_SIZE", "4"}});
    logs::capture();
    receiver->polled = false;
    fill(*ep, transfer(Op::am_short));
    RawInitiator stranger;
    const uint32_t dct = ep->qp_number();
    auto message = [](char header, size_t length) {
        return std::string{'\0', header} + std::string(length, '\x77');
    };

    stranger.send(dct, message('\xe0', 16));
    stranger.send(dct, message('\xe0', 15));
    stranger.send(dct, message('\x40', 35), dct);
    stranger.send(dct, message('\x40', 36));
    stranger.send(dct, message('\x80', 36), dct);
    progress_until_quiet();
    EXPECT_EQ(4U, logs::count({"dropped a message from LID", "neither a request"}));
    EXPECT_EQ(UCS_ERR_NO_RESOURCE, try_post(*ep, transfer(Op::am_short)));
    EXPECT_TRUE(sender->inbox.empty());

    for (int i = 0; i < 300; i++) {
        std::string bytes = message(random.pick<char>({'\x40', '\xe0', '\xff'}), random.below(50));
        std::generate(bytes.begin() + 2, bytes.end(), [&] { return random.next(); });
        stranger.send(dct, bytes, random.next() | 0x800000);
    }
    receiver->polled = true;
    expect_working(*ep);
}

TEST_F(DcTarget, IsProgrammedByItsSettings)
{
    open_pair({{{"SL", "3"}, {"PATH_MTU", "1024"}, {"RNR_TIMEOUT", "10us"}}});
    const uint32_t dct = ep->qp_number();
    EXPECT_EQ(1U, sim::qp_attribute(dct, "dct"));
    EXPECT_EQ(0x1ee7a330U, sim::qp_attribute(dct, "dc_key"));
    EXPECT_EQ(profile().devx, sim::qp_attribute(dct, "devx") != 0);
    expect_working(*ep);
}

ONLY_IF(profile().infiniband, "RoCE has only the long one");
TEST_F(DcTarget, IsNamedByAShortAddressVectorWhereThatWillDo)
{
    for (auto [settings, bytes] : {std::pair{Settings{}, 64U},
                                   {{{"COMPACT_AV", "n"}}, 128U},
                                   {{{"IS_GLOBAL", "y"}}, 128U}}) {
        open_pair(settings + Settings{{"TX_QUEUE_LEN", "64"}});
        const sim::Pause pause;
        const size_t count = fill(*ep, transfer(Op::put_short, 8));
        EXPECT_NEAR(64. * 64 / bytes, count, 3);
    }
}

TEST_F(DcTarget, OffersNoNotifyingPutsAndSaysSoByItsStatus)
{
    open_pair();
    const Extensions rcx(sender->iface);
    EXPECT_EQ(UCS_ERR_UNSUPPORTED, rcx.iface_set_notify_handler(receiver->iface, nullptr, nullptr));
    EXPECT_EQ(UCS_ERR_UNSUPPORTED,
              rcx.put_notify_short(*ep, source.data, 8, target.address(), target.rkey, 1));
    EXPECT_EQ(UCS_ERR_UNSUPPORTED,
              rcx.put_notify_zcopy(*ep, nullptr, 0, target.address(), target.rkey, 1, nullptr));
    expect_working(*ep);
}

TEST_F(DcTarget, OffersPutsOnlyToAProgramThatAsksForThem)
{
    NodeOptions options;
    for (uint64_t features : {UCT_IFACE_FEATURE_AM, UCT_IFACE_FEATURE_PUT}) {
        options.adjust = [&](uct_iface_params_t &params) {
            params.field_mask |= UCT_IFACE_PARAM_FIELD_FEATURES;
            params.features = features;
        };
        EXPECT_EQ(features == UCT_IFACE_FEATURE_PUT,
                  add_node(options).has(UCT_IFACE_FLAG_PUT_ZCOPY));
    }
}

ONLY_IF(profile().multi_packet, "the adapter has no multi-packet queues");
TEST_F(DcTarget, StaysStocksWhereFragmentsWouldComeThroughARouter)
{
    ScopedVariable mode("RCX_MODE", "on");
    logs::capture();
    NodeOptions options(Settings{{"TM_ENABLE", "y"}, {"IS_GLOBAL", "y"}});
    options.adjust = [](uct_iface_params_t &params) {
        params.field_mask |=
            UCT_IFACE_PARAM_FIELD_HW_TM_EAGER_CB | UCT_IFACE_PARAM_FIELD_HW_TM_RNDV_CB;
    };
    Node &node = add_closed_node();
    ASSERT_EQ(UCS_OK, node.open(options));
    EXPECT_FALSE(is_rcx(node.iface));
    EXPECT_EQ(1U, logs::count({"stock's dc_mlx5 stays", "fragments"}));
}

} // namespace
