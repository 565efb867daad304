# SPDX-License-Identifier: BSD-3-Clause
"""Which RoCE peers count as reachable, on stock and on rcx, in a network namespace with two links."""

import pytest

from apps.jobs import Transport
from harness import Case
from settings import differential
from settings.differential import Trial

# The GID's device is `rail`, and the management network's `other`. Neither leads anywhere.
NETWORK = """
ip link set lo up
for name in rail other; do
    ip link add $name type veth peer $name-end
    ip link set $name up
    ip link set $name-end up
done
ip address add 10.1.0.1/16 dev rail
ip address add 10.9.0.1/16 dev other
ip address add fd01::1/64 dev rail nodad
ip address add fd09::1/64 dev other nodad
ip route add default via 10.9.0.254
ip route add default via fd09::ff
ip route add 10.2.0.0/16 via 10.1.0.254
ip route add 10.2.7.0/24 via 10.9.0.254
ip route add 10.1.7.0/24 via 10.9.0.254
ip route add 10.3.0.0/16 via 10.1.0.254 table 100
ip route add 10.3.7.0/24 via 10.9.0.254 table 200
ip route add 10.4.0.0/16 dev lo table 100
ip route add 10.5.0.0/16 via 10.9.0.254 metric 1
ip route add 10.5.0.0/16 via 10.1.0.254 metric 2
ip route add 10.6.0.0/16 nexthop via 10.1.0.253 nexthop via 10.1.0.254
ip route add fd02::/32 via fd01::ff
ip route add fd02:0:7::/48 via fd09::ff
ip route add fd03::/32 via fd01::ff table 100
# So many that the kernel sends the tables in several parts.
for n in $(seq 0 999); do echo route add 10.8.$((n / 4)).$((n % 4 * 64))/26 dev rail; done | ip -batch -
"""

# For each GID index and peer: whether the best route, or else any, leads there from the rail.
BEST, SOME, NONE = "best", "some", "none"
PEERS = {
    3: {"10.1.0.2": BEST,  # on its subnet
        "10.2.0.2": BEST,  # through its gateway
        "192.0.2.1": NONE,  # by the default route, which is elsewhere
        "10.9.0.2": NONE,  # on the other subnet
        "10.2.7.2": SOME,  # a longer prefix is elsewhere
        "10.1.7.2": SOME,  # even within its subnet
        "10.3.0.2": BEST,  # in another table
        "10.3.7.2": SOME,  # and a longer prefix in a third
        "10.4.0.2": BEST,  # through loopback, as with a VRF
        "10.5.0.2": BEST,  # a prefix as long is elsewhere
        "10.6.0.2": NONE,  # a route with several hops names no device
        "10.8.249.200": BEST,  # the last of many
        "10.1.0.1": BEST,  # its own address
        "10.9.0.1": BEST},  # the host's, on the other device
    1: {"fd01::2": BEST, "fd02::2": BEST, "2001:db8::1": NONE, "fd09::2": NONE, "fd02:0:7::2": SOME,
        "fd03::2": BEST, "fe80::2": BEST, "::1": BEST},
}


def reached(t: Case, transport: Transport, gid_index: int, envs: list[dict[str, str]],
            more: str = "") -> list[set[str]]:
    """The peers that are reachable under each of the environments. Data must move under all."""
    namespace = ["unshare", "--map-root-user", "--net", "sh", "-ec",
                 f'PATH=$PATH:/usr/sbin:/sbin\n{NETWORK}{more}\nexec "$@"', "sh"]
    if t.run(["unshare", "--map-root-user", "--net", "sh", "-c",
              "PATH=$PATH:/usr/sbin:/sbin; ip link add rail type veth && ip address add fd00::1 dev rail"],
             status=None).status:
        pytest.skip("it needs user namespaces, veth links and IPv6")
    trials = [Trial(others={"UCX_IB_GID_INDEX": str(gid_index)} | env) for env in envs]
    outcomes = differential.run(t, transport, ["--link=roce", "--netdev=rail"], trials,
                                list(PEERS[gid_index]), namespace)
    assert all(outcome.verdict == "works" and not outcome.warnings for outcome in outcomes), outcomes
    return [{peer for peer, reaches in outcome.reaches.items() if reaches} for outcome in outcomes]


def by_route(gid_index: int, *kinds: str) -> set[str]:
    return {peer for peer, kind in PEERS[gid_index].items() if kind in kinds}


@pytest.mark.parametrize("gid_index", PEERS, ids=["ipv4", "ipv6"])
def test_default_is_stocks(t: Case, gid_index: int) -> None:
    [stock], [rcx] = (reached(t, transport, gid_index, [{}]) for transport in ("stock", "rcx"))
    if t.build.ucx_minor in (19, 20):
        # Each of these releases has a part of the rule. Whatever it reaches, rcx must.
        assert stock <= rcx and by_route(gid_index, BEST) <= rcx <= by_route(gid_index, BEST, SOME)
    else:
        everyone = set(PEERS[gid_index])
        assert rcx == stock == (everyone if t.build.ucx_minor < 19 else by_route(gid_index, BEST))


@pytest.mark.parametrize("gid_index", PEERS, ids=["ipv4", "ipv6"])
def test_modes_hold_on_every_ucx(t: Case, gid_index: int) -> None:
    route, everyone = reached(t, "rcx", gid_index,
                              [{"UCX_IB_ROCE_REACHABILITY_MODE": mode} for mode in ("route", "all")])
    assert everyone == set(PEERS[gid_index])
    undecided = by_route(gid_index, SOME) if t.build.ucx_minor in (19, 20) else set()
    assert route - undecided == by_route(gid_index, BEST)


def test_default_route_counts_on_the_rail(t: Case) -> None:
    more = "ip route add default via 10.1.0.254 table 100"
    [rcx] = reached(t, "rcx", 3, [{"UCX_IB_ROCE_REACHABILITY_MODE": "route"}], more)
    assert "192.0.2.1" in rcx
    if t.build.ucx_minor >= 22:
        assert [rcx] == reached(t, "stock", 3, [{}], more)


def test_local_subnet_is_the_rails(t: Case) -> None:
    # The simulator's GID is 127.1.0.1, which shares its first bit with 10.x, and not with 192.x.
    more = "ip address flush dev rail; ip address add 10.1.0.1/1 dev rail"
    envs = [{"UCX_IB_ROCE_LOCAL_SUBNET": "y", "UCX_IB_ROCE_SUBNET_PREFIX_LEN": length}
            for length in ("auto", "0", "8", "inf")]
    everyone = set(PEERS[3])
    expected = [everyone - {"192.0.2.1"}, everyone, set(), set()]
    assert reached(t, "rcx", 3, envs, more) == reached(t, "stock", 3, envs, more) == expected
