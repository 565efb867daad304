# Finds the UCX whose headers the build takes, and that the tests run on. The build serves them all.
# Sets UCX_CPPFLAGS, UCX_LIBS (libuct and libucs), UCX_RUN_PATH, UCX_PREFIX and UCX_MINOR.
m4_define([rcx_supported_ucx], [1.13 1.14 1.15 1.16 1.17 1.18 1.19 1.20 1.21 1.22 1.23])

AC_DEFUN([RCX_CHECK_UCX], [
    AC_ARG_WITH([ucx], [AS_HELP_STRING([--with-ucx=DIR], [use the UCX installed under DIR])])
    UCX_PREFIX=/usr
    UCX_CPPFLAGS=
    UCX_RUN_PATH=
    UCX_LIBS="-luct -lucs"
    AS_CASE([$with_ucx],
        [no], [AC_MSG_ERROR([rcx cannot be built without UCX])],
        [''|yes|/usr], [],
        [AS_IF([test ! -f "$with_ucx/include/uct/api/version.h"],
             [AC_MSG_ERROR([--with-ucx: $with_ucx has no include/uct/api/version.h])])
         UCX_PREFIX=$with_ucx
         rcx_libdir=$with_ucx/lib
         test -e "$with_ucx/lib64/libuct.so" && rcx_libdir=$with_ucx/lib64
         UCX_CPPFLAGS="-isystem $with_ucx/include"
         UCX_RUN_PATH=-Wl,-rpath,$rcx_libdir
         UCX_LIBS="-L$rcx_libdir $UCX_RUN_PATH $UCX_LIBS"])

    rcx_saved_CPPFLAGS=$CPPFLAGS rcx_saved_LIBS=$LIBS
    CPPFLAGS="$UCX_CPPFLAGS $CPPFLAGS"
    AC_CHECK_HEADER([uct/api/version.h], [],
        [AC_MSG_ERROR([UCX not found: install libucx-dev or give --with-ucx=DIR])], [/**/])

    AC_MSG_CHECKING([the UCX version])
    AC_COMPUTE_INT([rcx_ucx_major], [UCT_VERNO_MAJOR], [#include <uct/api/version.h>])
    AC_COMPUTE_INT([UCX_MINOR], [UCT_VERNO_MINOR], [#include <uct/api/version.h>])
    AC_MSG_RESULT([$rcx_ucx_major.$UCX_MINOR])
    AS_CASE([" rcx_supported_ucx "], [*" $rcx_ucx_major.$UCX_MINOR "*], [],
        [AC_MSG_ERROR([UCX $rcx_ucx_major.$UCX_MINOR is not supported; rcx supports rcx_supported_ucx])])

    LIBS="$UCX_LIBS $LIBS"
    AC_CHECK_FUNC([uct_tl_register], [], [AC_MSG_ERROR([cannot link with libuct; see config.log])])
    AC_CHECK_FUNC([ucs_stats_node_alloc],
        [AC_MSG_ERROR([this UCX was built with --enable-stats, which changes the layouts that rcx
relies on; use a UCX built without it])])
    CPPFLAGS=$rcx_saved_CPPFLAGS LIBS=$rcx_saved_LIBS

    # The example includes the public header by its installed name.
    AC_CONFIG_LINKS([include/rcx/rcx.h:src/uct/api/rcx.h])

    AC_SUBST([UCX_CPPFLAGS])
    AC_SUBST([UCX_LIBS])
    AC_SUBST([UCX_RUN_PATH])
    AC_SUBST([UCX_PREFIX])
    AC_SUBST([UCX_MINOR])
])
