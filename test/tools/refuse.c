/* SPDX-License-Identifier: BSD-3-Clause */
/* A libmlx5 that shows its objects to stock, and not to rcx. */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/mlx5dv.h>
#include <string.h>

__attribute__((visibility("default"))) int mlx5dv_init_obj(struct mlx5dv_obj *object, uint64_t type)
{
    Dl_info caller;

    if (dladdr(__builtin_return_address(0), &caller) == 0 || strstr(caller.dli_fname, "librcx"))
        return ENOTSUP;

    void *its_scope = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    typeof(mlx5dv_init_obj) *real = dlvsym(its_scope, __func__, "MLX5_1.2");
    return real(object, type);
}
