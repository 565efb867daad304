/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of <rcx/rcx.h>, looked up at run time, since the suite also runs without rcx. */
#ifndef RCX_TEST_EXTENSIONS_H
#define RCX_TEST_EXTENSIONS_H

#include "common/environment.h"
#include "common/wait.h"
#include "uct/api/rcx.h"

#include <dlfcn.h>

struct Extensions {
    explicit Extensions(uct_iface_h iface)
        : library(dlopen(data_path_library(iface).c_str(), RTLD_LAZY | RTLD_NOLOAD))
    {
    }

    void *find(const char *name) const
    {
        void *function = dlsym(library, name);
        if (function == nullptr)
            give_up(std::string("rcx does not export ") + name);
        return function;
    }

    void *library;
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name being declared. */
#define EXTENSION(name) decltype(&rcx_##name) name = decltype(&rcx_##name)(find("rcx_" #name))
    EXTENSION(batch_start);
    EXTENSION(batch_complete);
    EXTENSION(batch_abort);
    EXTENSION(iface_set_notify_handler);
    EXTENSION(put_notify_short);
    EXTENSION(put_notify_zcopy);
    EXTENSION(iface_max_sgl_count);
    EXTENSION(put_sgl_zcopy);
    EXTENSION(get_sgl_zcopy);
    EXTENSION(window_create);
    EXTENSION(window_destroy);
    EXTENSION(window_bind);
    EXTENSION(window_invalidate);
    EXTENSION(am_short_invalidate);
    EXTENSION(iface_revoked_key);
    EXTENSION(iface_counter);
#undef EXTENSION
};

#endif
