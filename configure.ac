AC_PREREQ([2.69])
AC_INIT([rcx], [0.1.0])
AC_CONFIG_AUX_DIR([config/aux])
AC_CONFIG_MACRO_DIRS([config/m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

# The tests gain nothing from optimisation, and compile far faster without it.
: "${CXXFLAGS=-O0 -g1}"

AC_PROG_CC
RCX_CHECK_COMPILER
RCX_CHECK_VERBS
RCX_CHECK_UCX

AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])

RCX_CHECK_TESTS
RCX_CHECK_SANITIZERS

AC_ARG_ENABLE([sim],
    [AS_HELP_STRING([--disable-sim], [build the transport alone, without mlx5sim])])
AM_CONDITIONAL([BUILD_SIM], [test "x$enable_sim" != xno])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
