# SPDX-License-Identifier: BSD-3-Clause
# Builds from a tarball of `make dist`: rpmbuild -tb rcx-VERSION.tar.gz

# The loader and the simulator are opened by path, and nothing links with them.
%global __provides_exclude_from ^%{_libdir}/(ucx|rcx)/
# The stubs that lead to UCX are written in assembly, which link-time optimisation does not see.
%global _lto_cflags %{nil}

Name: rcx
Version: 0.1.0
Release: 1%{?dist}
Summary: Drop-in replacement for the mlx5 transports of UCX
License: BSD-3-Clause
Source0: rcx-%{version}.tar.gz
ExclusiveArch: x86_64 aarch64
BuildRequires: gcc, make, rdma-core-devel >= 35, ucx-devel >= 1.13
Suggests: ucx

%description
rcx takes the place of UCX's rc_mlx5 and dc_mlx5 transports for ConnectX
adapters, under unmodified programs, and speaks the same wire protocol.
It serves whichever UCX a program has, so it requires none.

%package -n mlx5sim
Summary: Software ConnectX adapter for testing RDMA programs
Requires: libibverbs

%description -n mlx5sim
mlx5sim plays the kernel driver and the adapter below unmodified libibverbs
and libmlx5. It needs no hardware, no kernel module and no privileges.

%prep
%setup -q

%build
%configure
%make_build

%install
%make_install
find %{buildroot} -name '*.la' -delete

%files
%license LICENSE
%doc README.md docs
%{_bindir}/rcx
%dir %{_includedir}/rcx
%{_includedir}/rcx/rcx.h
%{_libdir}/librcx.so*
%{_libdir}/pkgconfig/rcx.pc
%dir %{_libdir}/rcx
%{_libdir}/rcx/rcx-*
%dir %{_libdir}/ucx
%{_libdir}/ucx/libuc?_rcx.so*
%{_datadir}/modulefiles/rcx
%{_mandir}/man?/rcx*

%files -n mlx5sim
%license LICENSE
%{_bindir}/mlx5sim
%dir %{_includedir}/rcx
%{_includedir}/rcx/mlx5sim.h
%dir %{_libdir}/rcx
%{_libdir}/rcx/libmlx5sim*
%{_mandir}/man?/mlx5sim*
