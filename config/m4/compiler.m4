# Sets the language level and the warnings; --enable-werror makes them fatal.
AC_DEFUN([RCX_CHECK_COMPILER], [
    AC_ARG_ENABLE([werror],
        [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
    WARNING_FLAGS="-Wall -Wextra"
    AS_IF([test "x$enable_werror" = xyes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
    AC_SUBST([WARNING_FLAGS])
])
