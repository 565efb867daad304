# Finds libibverbs and libmlx5. Sets VERBS_CPPFLAGS and VERBS_LIBS.
AC_DEFUN([RCX_CHECK_VERBS], [
    AC_REQUIRE([RCX_CHECK_PROCESSOR])
    AC_ARG_WITH([verbs],
        [AS_HELP_STRING([--with-verbs=DIR], [use the rdma-core installed under DIR])])
    VERBS_CPPFLAGS=
    VERBS_LIBS="-lmlx5 -libverbs"
    AS_CASE([$with_verbs],
        [no], [AC_MSG_ERROR([rcx cannot be built without libibverbs and libmlx5])],
        [''|yes|/usr], [],
        [AS_IF([test ! -f "$with_verbs/include/infiniband/mlx5dv.h"],
             [AC_MSG_ERROR([--with-verbs: $with_verbs has no include/infiniband/mlx5dv.h])])
         rcx_libdir=$with_verbs/lib
         test -e "$with_verbs/lib64/libmlx5.so" && rcx_libdir=$with_verbs/lib64
         VERBS_CPPFLAGS="-isystem $with_verbs/include"
         VERBS_LIBS="-L$rcx_libdir -Wl,-rpath,$rcx_libdir $VERBS_LIBS"])

    rcx_saved_CPPFLAGS=$CPPFLAGS rcx_saved_LIBS=$LIBS
    CPPFLAGS="$VERBS_CPPFLAGS $CPPFLAGS" LIBS="$VERBS_LIBS $LIBS"
    AC_MSG_CHECKING([for libibverbs and libmlx5])
    AC_LINK_IFELSE(
        [AC_LANG_PROGRAM([[#include <infiniband/mlx5dv.h>]], [[return mlx5dv_init_obj(0, 0);]])],
        [AC_MSG_RESULT([yes])],
        [AC_MSG_RESULT([no])
         AC_MSG_ERROR([libmlx5 not found: install libibverbs-dev or give --with-verbs=DIR])])
    AC_CHECK_FUNC([mlx5dv_devx_umem_reg_ex], [],
        [AC_MSG_ERROR([this rdma-core is too old: rcx needs version 35 or later])])
    # The transport finds these at run time; the tests must know beforehand.
    AC_CHECK_DECLS([MLX5DV_QP_CREATE_OOO_DP, ibv_query_port_speed], [], [],
        [[#include <infiniband/mlx5dv.h>]])
    CPPFLAGS=$rcx_saved_CPPFLAGS LIBS=$rcx_saved_LIBS

    AC_SUBST([VERBS_CPPFLAGS])
    AC_SUBST([VERBS_LIBS])
])

# The adapter's barriers and vector code exist for two processors.
AC_DEFUN([RCX_CHECK_PROCESSOR], [
    AC_REQUIRE([AC_CANONICAL_HOST])
    AS_CASE([$host_cpu], [x86_64|aarch64], [],
        [AC_MSG_ERROR([rcx runs on x86_64 and aarch64, not on $host_cpu])])
    AM_CONDITIONAL([HOST_X86_64], [test "$host_cpu" = x86_64])
])
