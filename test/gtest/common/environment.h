/* SPDX-License-Identifier: BSD-3-Clause */
/* What the suite runs on: the ports, the transport and the version of UCX. */
#ifndef RCX_TEST_ENVIRONMENT_H
#define RCX_TEST_ENVIRONMENT_H

#include "common/variables.h"

#include <uct/api/uct.h>

#include <string>
#include <vector>

/* rc_mlx5, unless RCX_TEST_TRANSPORT names dc_mlx5 or xrc_mlx5. */
const char *transport_name();
bool on_rc();
bool on_dc();
bool on_xrc();

struct Device {
    uct_component_h component;
    std::string md_name;
    std::string name; /* with its port, as in mlx5_0:1 */
};

/* Every port that offers the transport. The one that RCX_TEST_DEVICE names comes first. */
const std::vector<Device> &devices();

/* The file that holds an interface's data path. */
std::string data_path_library(uct_iface_h iface);
bool is_rcx(uct_iface_h iface);

/* Whether the transport under test is rcx, as opposed to stock. RCX_TEST_EXPECT decides. */
bool on_rcx();

constexpr bool ucx_at_least(unsigned minor)
{
    return UCT_VERNO_MINOR >= minor;
}

#endif
