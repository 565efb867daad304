/* SPDX-License-Identifier: BSD-3-Clause */
/* A RoCE port over two links, and the speeds of ports. */
#include "modern_rig.h"

constexpr int SPEED_CHANGE = 20; /* older headers lack it */

class Bond : public ModernRig
{
protected:
    Route route()
    {
        Route over_gid;

        over_gid.gid_index = 3;
        over_gid.timeout = 12;
        require(ibv_query_gid(context(), 1, 3, &over_gid.gid) == 0, "ibv_query_gid");
        return over_gid;
    }

    void pair_on_link(unsigned link)
    {
        pair(route());
        for (const End &one : {a, b})
            require(mlx5dv_modify_qp_lag_port(one.qp, link) == 0, "mlx5dv_modify_qp_lag_port");
    }

    /* The links that a write and its acknowledgement take, as bits. */
    unsigned links_of_a_write()
    {
        Buffer from = buffer(pattern(100)), to = buffer(100);
        uint64_t first = counter("bond_link1_packets"), second = counter("bond_link2_packets");

        EXPECT_EQ(a.run({IBV_WR_RDMA_WRITE, {from.sge()}, &to}), IBV_WC_SUCCESS);
        EXPECT_EQ(to.bytes(), from.bytes());
        return (counter("bond_link1_packets") > first) | (counter("bond_link2_packets") > second)
                                                             << 1;
    }

    ibv_port_state port_state()
    {
        ibv_port_attr port;

        require(ibv_query_port(context(), 1, &port) == 0, "ibv_query_port");
        return port.state;
    }
};

TEST_F(Bond, FirmwareDescribesIt)
{
    const Bytes query_lag = firmware_command(0x842, {}, 0x10);

    choose({"profile=cx7", "link=roce"});
    EXPECT_EQ(query(query_lag, 0x5d, 3), 0);
    choose({"profile=cx7", "link=bond"});
    EXPECT_EQ(query(query_lag, 0x5d, 3), 1);
    EXPECT_EQ(query(query_lag, 0x55, 3), 0);
    EXPECT_EQ(capability(0, 0x27c, 4), 2);
    EXPECT_EQ(capability(0, 0x1b8, 8), 1) << "ports";
    choose({"profile=cx7", "link=bond", "with=bond-hash"});
    EXPECT_EQ(query(query_lag, 0x55, 3), 1);
}

TEST_F(Bond, AQpChoosesItsLinkOrIsGivenOne)
{
    unsigned used = 0;

    choose({"profile=cx7", "link=bond"});
    for (unsigned link : {1, 2}) {
        pair_on_link(link);
        EXPECT_EQ(attribute(a.qp->qp_num, "bond_link"), link);
        EXPECT_EQ(links_of_a_write(), link);
    }
    EXPECT_FALSE(change(a, 0x505, {{0x80, 32, 1 << 15}, {QPC + 4, 4, 3}}));
    for (int i = 0; i < 4; i++) {
        pair(route());
        used |= links_of_a_write();
    }
    EXPECT_EQ(used, 3U);
}

TEST_F(Bond, LosesALinkAndCarriesOn)
{
    for (unsigned link : {1, 2}) {
        choose({"profile=cx6", "link=bond"});
        pair_on_link(link);
        links_of_a_write();
        uint64_t failovers = counter("bond_failovers"), retransmits = counter("retransmits");

        inject("port-down=mlx5_0:" + std::to_string(link));
        EXPECT_EQ(links_of_a_write(), 3 - link);
        EXPECT_EQ(counter("bond_failovers"), failovers + 2);
        EXPECT_GT(counter("retransmits"), retransmits);
        EXPECT_EQ(port_state(), IBV_PORT_ACTIVE);
        uint8_t chosen = 0, active = 0;

        EXPECT_EQ(mlx5dv_query_qp_lag_port(a.qp, &chosen, &active), 0);
        EXPECT_EQ(chosen, link);
        EXPECT_EQ(active, 3 - link);
        inject("port-up=mlx5_0:" + std::to_string(link));
        EXPECT_EQ(links_of_a_write(), link);
        EXPECT_FALSE(readable(context()->async_fd, 0)) << "this kernel has no event for speed";
    }
}

TEST_F(Bond, GoesDownWithItsLastLink)
{
    choose({"profile=cx7", "link=bond"});
    Route hasty = route();

    hasty.retries = 0;
    pair(hasty);
    inject("port-down=mlx5_0:2");
    EXPECT_EQ(int(next_event().event_type), SPEED_CHANGE);
    inject("port-down=mlx5_0:1");
    EXPECT_EQ(next_event().event_type, IBV_EVENT_PORT_ERR);
    EXPECT_EQ(int(next_event().event_type), SPEED_CHANGE);
    EXPECT_EQ(port_state(), IBV_PORT_DOWN);
    EXPECT_EQ(a.run({IBV_WR_SEND, {}}), IBV_WC_RETRY_EXC_ERR);
    inject("port-up=mlx5_0:2");
    EXPECT_EQ(next_event().event_type, IBV_EVENT_PORT_ACTIVE);
    EXPECT_EQ(int(next_event().event_type), SPEED_CHANGE);
}

#if HAVE_DECL_IBV_QUERY_PORT_SPEED
TEST_F(Bond, SpeedIsThatOfTheLinksThatAreUp)
{
    auto gbps = [this] {
        uint64_t tenths = 0;

        return ibv_query_port_speed(context(), 1, &tenths) == 0 ? int(tenths / 10) : -1;
    };

    choose({"profile=cx6"});
    EXPECT_EQ(gbps(), -1);
    choose({"profile=cx8"});
    EXPECT_EQ(gbps(), 800);
    choose({"profile=cx7", "link=bond"});
    EXPECT_EQ(gbps(), 800);
    inject("port-down=mlx5_0:1");
    EXPECT_EQ(gbps(), 400);
}
#endif
