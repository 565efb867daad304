ACLOCAL_AMFLAGS = -I config/m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -iquote $(top_srcdir)/src
AM_CFLAGS = -std=gnu11 -fvisibility=hidden $(WARNING_FLAGS)
AM_CXXFLAGS = -std=gnu++17 $(WARNING_FLAGS)
AM_LDFLAGS = $(NO_UNDEFINED_FLAGS)

bin_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
noinst_LTLIBRARIES =
pkglib_LTLIBRARIES =
lib_LTLIBRARIES =
dist_man_MANS =
CLEANFILES =
EXTRA_DIST = autogen.sh LICENSE .clang-format .clang-tidy ruff.toml contrib docs

include src/uct/build.am
include src/sim/build.am
include src/tools/build.am
include test/build.am

# The commands find their libraries relative to themselves, so the tests run from an installation.
.PHONY: stage
stage: all
	$(AM_V_GEN)$(MAKE) -s install prefix=$(abs_builddir)/stage exec_prefix=$(abs_builddir)/stage \
	    bindir=$(abs_builddir)/stage/bin libdir=$(abs_builddir)/stage/lib DESTDIR= >/dev/null

clean-local:
	rm -rf stage

# Written as it is installed, since the folders may differ from those that were configured.
modulefiledir = $(datadir)/modulefiles/rcx
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(modulefiledir)'
	$(SED) -e 's|[@]bindir@|$(bindir)|; s|[@]libdir@|$(libdir)|; s|[@]mandir@|$(mandir)|' \
	    -e 's|[@]VERSION@|$(VERSION)|' $(srcdir)/contrib/modulefile.in >'$(DESTDIR)$(modulefiledir)/$(VERSION)'
	chmod 644 '$(DESTDIR)$(modulefiledir)/$(VERSION)'

uninstall-local:
	rm -f '$(DESTDIR)$(modulefiledir)/$(VERSION)'

uninstall-hook:
	rmdir '$(DESTDIR)$(pkglibdir)' '$(DESTDIR)$(pkgincludedir)' '$(DESTDIR)$(modulefiledir)' 2>/dev/null || :
