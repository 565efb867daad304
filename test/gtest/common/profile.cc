/* SPDX-License-Identifier: BSD-3-Clause */
/* Queries the adapter. The offsets are those of the firmware's capability pages. */
#include "common/profile.h"

#include "common/environment.h"

#include <array>
#include <cstring>
#include <infiniband/mlx5dv.h>
#include <memory>
#include <stdexcept>

namespace
{

using AdapterContext = std::unique_ptr<ibv_context, decltype(&ibv_close_device)>;

void require_answer(bool answered, const char *call)
{
    if (!answered)
        throw std::runtime_error(std::string("the adapter's profile: ") + call + " failed");
}

/* Null if the adapter refuses. */
AdapterContext open_adapter(bool devx)
{
    ibv_context *context = nullptr;
    mlx5dv_context_attr attr = {};
    attr.flags = devx ? MLX5DV_CONTEXT_FLAGS_DEVX : 0;
    ibv_device **list = ibv_get_device_list(nullptr);
    require_answer(list != nullptr, "ibv_get_device_list");
    for (ibv_device **device = list; *device != nullptr; device++) {
        if (devices().front().md_name == ibv_get_device_name(*device))
            context = mlx5dv_open_device(*device, &attr);
    }
    ibv_free_device_list(list);
    return {context, ibv_close_device};
}

class CapabilityPage
{
public:
    enum Kind : uint8_t {
        general = 0,
        atomic = 3
    };

    CapabilityPage(ibv_context *context, Kind kind)
    {
        /* QUERY_HCA_CAP, for the current values. */
        const uint8_t command[header] = {1, 0, 0, 0, 0, 0, 0, static_cast<uint8_t>(kind << 1 | 1)};
        require_answer(mlx5dv_devx_general_cmd(context, command, sizeof(command), reply_.data(),
                                               reply_.size()) == 0,
                       "QUERY_HCA_CAP");
    }

    unsigned field(unsigned offset, unsigned width = 1) const
    {
        unsigned value = 0;
        for (unsigned bit = offset; bit < offset + width; bit++)
            value = value << 1 | (reply_[header + bit / 8] >> (7 - bit % 8) & 1);
        return value;
    }

private:
    static constexpr size_t header = 16;
    std::array<uint8_t, header + 4096> reply_ = {};
};

bool queue_pair_gets_blueflame(ibv_context *context)
{
    ibv_pd *pd = ibv_alloc_pd(context);
    ibv_qp_init_attr attr = {};
    attr.qp_type = IBV_QPT_RC;
    attr.cap.max_send_wr = 1;
    attr.send_cq = attr.recv_cq = ibv_create_cq(context, 1, nullptr, nullptr, 0);
    require_answer(pd != nullptr && attr.send_cq != nullptr, "ibv_create_cq");

    mlx5dv_qp layout = {};
    mlx5dv_obj object = {};
    object.qp = {ibv_create_qp(pd, &attr), &layout};
    require_answer(object.qp.in != nullptr && mlx5dv_init_obj(&object, MLX5DV_OBJ_QP) == 0,
                   "ibv_create_qp");
    ibv_destroy_qp(object.qp.in);
    ibv_destroy_cq(attr.send_cq);
    ibv_dealloc_pd(pd);
    return layout.bf.size != 0;
}

void ask_verbs(ibv_context *context, Profile &found)
{
    const std::string &name = devices().front().name;
    ibv_device_attr_ex device = {};
    ibv_port_attr port = {};
    require_answer(ibv_query_device_ex(context, nullptr, &device) == 0, "ibv_query_device_ex");
    require_answer(ibv_query_port(context, std::stoi(name.substr(name.rfind(':') + 1)), &port) == 0,
                   "ibv_query_port");
    found.blueflame = queue_pair_gets_blueflame(context);
    found.device_memory = device.max_dm_size != 0;
    found.infiniband = port.link_layer != IBV_LINK_LAYER_ETHERNET;
    found.tags = device.tm_caps.max_num_tags != 0;
#if HAVE_DECL_MLX5DV_QP_CREATE_OOO_DP
    mlx5dv_context vendor = {};
    vendor.comp_mask = MLX5DV_CONTEXT_MASK_OOO_RECV_WRS;
    found.places_directly = ucx_at_least(18) && mlx5dv_query_device(context, &vendor) == 0 &&
                            vendor.ooo_recv_wrs_caps.max_rc != 0;
#endif
    found.pci_atomics = device.pci_atomic_caps.fetch_add != 0;
}

void ask_firmware(ibv_context *context, Profile &found)
{
    enum {
        max_indirection = 0x100,
        ext_stride_num_range = 0x3a0,
        enhanced_cqe_compression = 0x5b0,
        atomic_operations = 0x90
    };
    const CapabilityPage general(context, CapabilityPage::general);
    const CapabilityPage atomic(context, CapabilityPage::atomic);
    found.devx = true;
    found.compression = general.field(enhanced_cqe_compression) != 0;
    found.indirect_keys = general.field(max_indirection, 8) != 0;
    found.masked_atomics = (atomic.field(atomic_operations, 16) & 0xf) == 0xf;
    found.multi_packet = found.tags && general.field(ext_stride_num_range) != 0;
}

Profile ask_adapter()
{
    Profile found = {};
    const AdapterContext plain = open_adapter(false);
    require_answer(plain != nullptr, "mlx5dv_open_device");
    ask_verbs(plain.get(), found);

    const char *wish = getenv("UCX_IB_MLX5_DEVX");
    if (wish != nullptr && wish[0] == 'n') {
        found.tags &= !on_dc(); /* verbs tell of it for RC alone */
        return found;
    }
    if (const AdapterContext devx = open_adapter(true))
        ask_firmware(devx.get(), found);
    return found;
}

} // namespace

std::string Profile::lacks() const
{
    const std::pair<bool, const char *> features[] = {
        {blueflame, "blueflame"},
        {compression, "compression"},
        {device_memory, "device-memory"},
        {devx, "devx"},
        {indirect_keys, "indirect-keys"},
        {infiniband, "infiniband"},
        {masked_atomics, "masked-atomics"},
        {multi_packet, "multi-packet"},
        {tags, "tags"},
    };
    std::string names;
    for (const auto &[present, name] : features) {
        if (!present)
            names.append(names.empty() ? "" : " ").append(name);
    }
    return names;
}

const Profile &profile()
{
    static const Profile found = ask_adapter();
    return found;
}
