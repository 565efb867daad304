/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the devices, and tells rcx from stock. */
#include "common/environment.h"

#include "common/node.h"
#include "common/wait.h"

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <stdexcept>

namespace
{

void add_ports(uct_component_h component, const char *md_name, std::vector<Device> &found)
{
    uct_md_config_t *config;
    uct_md_h md;
    require_ok(uct_md_config_read(component, nullptr, nullptr, &config));
    ucs_status_t status = uct_md_open(component, md_name, config, &md);
    uct_config_release(config);
    if (status != UCS_OK)
        return;

    uct_tl_resource_desc_t *resources;
    unsigned count;
    require_ok(uct_md_query_tl_resources(md, &resources, &count));
    for (unsigned i = 0; i < count; i++) {
        if (strcmp(resources[i].tl_name, transport_name()) == 0)
            found.push_back({component, md_name, resources[i].dev_name});
    }
    uct_release_tl_resource_list(resources);
    uct_md_close(md);
}

void add_domains(uct_component_h component, std::vector<Device> &found)
{
    uct_component_attr_t attr = {};
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME;
    require_ok(uct_component_query(component, &attr));
    /* Other components would look at the host's network interfaces. */
    if (strcmp(attr.name, "ib") != 0)
        return;

    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    require_ok(uct_component_query(component, &attr));
    std::vector<uct_md_resource_desc_t> domains(attr.md_resource_count);
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attr.md_resources = domains.data();
    require_ok(uct_component_query(component, &attr));
    for (const auto &domain : domains)
        add_ports(component, domain.md_name, found);
}

std::vector<Device> find_devices()
{
    std::vector<Device> found;
    uct_component_h *components;
    unsigned count;
    require_ok(uct_query_components(&components, &count));
    for (unsigned i = 0; i < count; i++)
        add_domains(components[i], found);
    uct_release_component_list(components);
    if (found.empty())
        throw std::runtime_error(std::string("no device offers ") + transport_name() +
                                 "; without one, use `mlx5sim run --`");

    if (const char *wanted = getenv("RCX_TEST_DEVICE")) {
        auto chosen = std::find_if(found.begin(), found.end(),
                                   [&](const Device &device) { return device.name == wanted; });
        if (chosen == found.end())
            throw std::runtime_error(std::string("RCX_TEST_DEVICE: no ") + transport_name() +
                                     " on " + wanted);
        std::swap(found.front(), *chosen);
    }
    return found;
}

} // namespace

const char *transport_name()
{
    const char *wanted = getenv("RCX_TEST_TRANSPORT");
    return wanted != nullptr ? wanted : "rc_mlx5";
}

bool on_rc()
{
    return strcmp(transport_name(), "rc_mlx5") == 0;
}

bool on_xrc()
{
    return strcmp(transport_name(), "xrc_mlx5") == 0;
}

bool on_dc()
{
    return strcmp(transport_name(), "dc_mlx5") == 0;
}

const std::vector<Device> &devices()
{
    static const std::vector<Device> found = find_devices();
    return found;
}

std::string data_path_library(uct_iface_h iface)
{
    Dl_info info;
    if (dladdr(reinterpret_cast<void *>(iface->ops.ep_am_short), &info) == 0)
        throw std::runtime_error("the interface's am_short lies in no library");
    return info.dli_fname;
}

bool is_rcx(uct_iface_h iface)
{
    return strstr(basename(data_path_library(iface).c_str()), "rcx") != nullptr;
}

bool on_rcx()
{
    static const bool answer = [] {
        if (const char *expected = getenv("RCX_TEST_EXPECT"))
            return strcmp(expected, "rcx") == 0;
        Node node;
        require_ok(node.open({}));
        return is_rcx(node.iface);
    }();
    return answer;
}
