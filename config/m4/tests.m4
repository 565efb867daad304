# Finds googletest and librdmacm, which only `make check` needs.
AC_DEFUN([RCX_CHECK_TESTS], [
    AC_LANG_PUSH([C++])
    AC_CHECK_HEADER([gtest/gtest.h], [rcx_have_gtest=yes], [rcx_have_gtest=no], [/**/])
    AC_LANG_POP([C++])
    AM_CONDITIONAL([HAVE_GTEST], [test "x$rcx_have_gtest" = xyes])
    AC_SUBST([rcx_have_gtest])
    AC_SUBST([with_verbs])
    rcx_saved_CPPFLAGS=$CPPFLAGS CPPFLAGS="$VERBS_CPPFLAGS $CPPFLAGS"
    AC_CHECK_HEADER([rdma/rdma_cma.h], [RDMACM_LIBS=-lrdmacm], [RDMACM_LIBS=], [/**/])
    CPPFLAGS=$rcx_saved_CPPFLAGS
    AC_SUBST([RDMACM_LIBS])
    AC_SUBST([GTEST_LIBS], ["-lgtest -pthread"])
])
