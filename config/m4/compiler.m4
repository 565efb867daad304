# Sets the language level and the warnings; --enable-werror makes them fatal.
AC_DEFUN([RCX_CHECK_COMPILER], [
    AC_ARG_ENABLE([werror],
        [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
    WARNING_FLAGS="-Wall -Wextra"
    AS_IF([test "x$enable_werror" = xyes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
    AC_SUBST([WARNING_FLAGS])
])

# Instruments everything. It comes after the checks for libraries, which need none of it.
AC_DEFUN([RCX_CHECK_SANITIZERS], [
    AC_ARG_ENABLE([sanitizers],
        [AS_HELP_STRING([--enable-sanitizers=LIST], [build with -fsanitize=LIST, for testing])])
    AS_CASE([$enable_sanitizers],
        [''|no], [SANITIZERS=],
        [yes], [SANITIZERS=address,undefined],
        [SANITIZERS=$enable_sanitizers])
    AS_IF([test -n "$SANITIZERS"], [
        rcx_flags="-fsanitize=$SANITIZERS -fno-sanitize-recover=all -fno-omit-frame-pointer"
        CFLAGS="$CFLAGS $rcx_flags" CXXFLAGS="$CXXFLAGS $rcx_flags"
        AC_LINK_IFELSE([AC_LANG_PROGRAM([], [])], [],
            [AC_MSG_ERROR([$CC cannot build with -fsanitize=$SANITIZERS; see config.log])])])
    AC_SUBST([SANITIZERS])

    # A sanitizer's own functions may be left for the program to supply.
    AS_IF([test -z "$SANITIZERS"], [NO_UNDEFINED_FLAGS=-Wl,-z,defs])
    AC_SUBST([NO_UNDEFINED_FLAGS])
])
