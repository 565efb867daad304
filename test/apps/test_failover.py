# SPDX-License-Identifier: BSD-3-Clause
"""UCP's failover mode carries on over the other rail, and no byte is lost. See failover.c."""

import pytest

from apps import ucp
from apps.jobs import Transport, assert_no_complaint, over
from harness import Case, Process

# Bytes, and requests in flight. The small ones overfill the send ring, and keep to the first rail;
# the large ones use both.
SMALL = (100, 1500)
LARGE = (1 << 20, 8)
OPERATIONS = ["put", "get", "am"]


def loads(fault: str) -> list[object]:
    return [pytest.param(SMALL, f"{fault}=mlx5_0", id="small-first"),
            pytest.param(LARGE, f"{fault}=mlx5_0", id="large-first"),
            pytest.param(LARGE, f"{fault}=mlx5_1", id="large-second")]


def fail_over(t: Case, transport: Transport, operation: str, load: tuple[int, int], fault: str) -> Process:
    if t.build.ucx_minor < 22:
        pytest.skip("failover needs UCX 1.22")
    rails = "2" if load[0] == LARGE[0] else "1"
    # UCP resends a message only when its pieces on the good rail have ended, which may be after it
    # has resent a newer one, and then drops it as old. So messages take one rail, or go singly.
    if operation == "am" and "mlx5_1" in fault:
        load = (load[0], 1)
    elif operation == "am":
        rails = "1"
    command = [ucp.program(t, "failover"), operation, *load, fault]
    job = t.run([*t.simulator("--devices", "2"), *over(transport), *command],
                {**ucp.SETTINGS, **t.build.quick_start, "UCX_LOG_LEVEL": "diag",
                 "UCX_MAX_RMA_RAILS": rails, "UCX_MAX_EAGER_RAILS": rails})
    assert "all correct" in job.out and "failover reconfig" in job.out
    assert ("rcx:" in job.out) == (transport == "rcx")
    return job


@pytest.mark.parametrize("load, fault", loads("port-down"))
@pytest.mark.parametrize("operation", OPERATIONS)
def test_lost_port(t: Case, operation: str, load: tuple[int, int], fault: str) -> None:
    assert_no_complaint(fail_over(t, "rcx", operation, load, f"{fault}:1"))


@pytest.mark.parametrize("load, fault", loads("dead"))
@pytest.mark.parametrize("operation", OPERATIONS)
def test_dead_adapter(t: Case, operation: str, load: tuple[int, int], fault: str) -> None:
    assert "the local device has died" in fail_over(t, "rcx", operation, load, fault).out


@pytest.mark.parametrize("load, fault", loads("port-down"))
@pytest.mark.parametrize("operation", OPERATIONS)
def test_lost_port_on_stock(t: Case, operation: str, load: tuple[int, int], fault: str) -> None:
    """Stock resends messages out of order, which UCP drops, and never notices a dead adapter."""
    fail_over(t, "stock", operation, (load[0], 1) if operation == "am" else load, f"{fault}:1")
