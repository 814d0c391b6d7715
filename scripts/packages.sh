# shellcheck shell=bash
# Sourced by the other scripts.

# What every build needs, and then what its optional parts need. Each is apt's name and dnf's.
required_packages=(
    gcc:gcc libc6-dev:glibc-devel meson:meson ninja-build:ninja-build pkg-config:pkgconf-pkg-config
    protobuf-c-compiler:protobuf-c-compiler libprotobuf-c-dev:protobuf-c-devel libuv1-dev:libuv-devel
    libsqlite3-dev:sqlite-devel libhwloc-dev:hwloc-devel libexpat1-dev:expat-devel libjansson-dev:jansson-devel
    libncurses-dev:ncurses-devel liblua5.4-dev:lua-devel libssl-dev:openssl-devel libyaml-dev:libyaml-devel
)
optional_packages=(
    libpam0g-dev:pam-devel libpmix-dev:pmix-devel libpq-dev:libpq-devel libcsv-dev:libcsv-devel
    libmicrohttpd-dev:libmicrohttpd-devel
)

# Prints apt-get, dnf or nothing.
package_manager() {
    if command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; then
        echo apt-get
    elif command -v dnf >/dev/null; then
        echo dnf
    fi
}

# Of packages named as above, prints this system's name for each that is not installed.
list_missing() {
    local package manager
    manager=$(package_manager)
    for package; do
        if [[ $manager == dnf ]]; then
            rpm -q --whatprovides "${package#*:}" >/dev/null || echo "${package#*:}"
        elif [[ $(dpkg-query -W -f '${db:Status-Status}\n' "${package%:*}" 2>/dev/null) != installed* ]]; then
            echo "${package%:*}"
        fi
    done
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Enterprise Linux keeps Meson and many headers in a repository that is off by default. Each vendor has its own name.
list_builder_repositories() {
    dnf -q repolist --all | awk '{ print $1 }' |
        grep -xiE "crb|powertools|ol[0-9]+_codeready_builder|codeready-builder-for-rhel-[0-9]+-$(uname -m)-rpms" || true
}

# Installs packages, by this system's names.
run_package_manager() {
    local manager repositories
    manager=$(package_manager)
    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        echo "Installing packages needs root. Run as root: $manager install $*" >&2
        return 1
    fi
    echo "Installing with $manager: $*"
    if [[ $manager == dnf ]]; then
        mapfile -t repositories < <(list_builder_repositories)
        as_root dnf -y -q "${repositories[@]/#/--enablerepo=}" install "$@" >/dev/null
    else
        [[ ${lists_are_fresh-} ]] || as_root apt-get update -qq || return
        lists_are_fresh=yes
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
    fi
}

# Installs those of the named packages that are missing.
require_packages() {
    local missing
    if [[ ! $(package_manager) ]]; then
        echo "There is no apt or dnf here, so nothing is installed. These or their like are needed: ${*%:*}"
        return
    fi
    mapfile -t missing < <(list_missing "$@")
    ((${#missing[@]} == 0)) || run_package_manager "${missing[@]}"
}

# Installs as many of the optional packages as can be had. The build then says what it has left out.
try_optional_packages() {
    local package
    [[ $(package_manager) ]] || return 0
    for package in $(list_missing "${optional_packages[@]}"); do
        run_package_manager "$package" || echo "Going on without $package."
    done
}

# For the tests and checks: installs what a build with every part needs, and the named Debian packages.
install_packages() {
    if [[ $(package_manager) == dnf ]]; then
        require_packages "${required_packages[@]}"
        try_optional_packages
        echo "These Debian packages or their like are needed too, and are not installed for you: $*"
    else
        require_packages "${required_packages[@]}" "${optional_packages[@]}" "$@"
    fi
}

# Builds in the named folder, with any further arguments as Meson's options.
build_in() {
    local folder=$1
    shift
    [[ -f $folder/build.ninja ]] || quietly meson setup "$folder"
    (($# == 0)) || quietly meson configure "$folder" "$@"
    quietly ninja -C "$folder"
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# The package that a metapackage stands for. awk reads to the end, or apt-cache could die of SIGPIPE and fail the pipe.
first_dependency() {
    apt-cache depends "$1" | awk '$1 == "Depends:" && !seen++ { print $2 }'
}

# A kernel for the tests' virtual machine, unpacked and not installed.
fetch_guest_kernel() {
    local package
    [[ ! -f build-guest/vmlinuz && $(dpkg --print-architecture 2>/dev/null) == amd64 ]] || return 0
    install_packages qemu-system-x86 busybox-static cpio
    package=$(first_dependency linux-image-cloud-amd64)
    mkdir -p build-guest
    (
        cd build-guest || exit
        quietly apt-get download "$package"
        dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz.part
        rm -- *.deb
        mv vmlinuz.part vmlinuz
    )
}

# Unpacks Debian packages into the named folder, and installs only the libraries that they need.
unpack_packages() {
    local folder=$1 libraries archive
    shift
    [[ ! -d $folder ]] && command -v dpkg-deb >/dev/null || return 0
    mapfile -t libraries < <(apt-cache depends "$@" | awk '$1 == "Depends:" && $2 ~ /^lib/ { print $2 }')
    install_packages "${libraries[@]}"
    mkdir -p "$folder.part"
    (cd "$folder.part" && quietly apt-get download "$@")
    for archive in "$folder.part"/*.deb; do
        dpkg-deb -x "$archive" "$folder.part"
        rm "$archive"
    done
    mv "$folder.part" "$folder"
}

# sshd, PostgreSQL and PgBouncer. Installing them would add services to the machine.
fetch_servers() {
    local server
    command -v apt-cache >/dev/null || return 0
    server=$(first_dependency postgresql)
    unpack_packages build-servers openssh-server "$server" "${server/-/-client-}"
    unpack_packages build-pgbouncer pgbouncer
}

# The programs of release 0.1.0, for the tests that upgrade a running cluster. They come from this repository's history.
build_released() {
    local commit=b8bb69e folder=build-released/0.1.0
    [[ ! -d $folder ]] || return 0
    if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
        echo "This copy lacks the history that has release 0.1.0, so the tests that upgrade from it are skipped."
        return
    fi
    echo "Building release 0.1.0 in $folder..."
    rm -rf "$folder.part"
    mkdir -p "$folder.part"
    git archive "$commit" | tar -x -C "$folder.part"
    (cd "$folder.part" && build_in build -Doptimization=0 -Dtests=disabled)
    rm -rf "$folder.part"/build/bin/*.p
    mv "$folder.part/build/bin" "$folder"
    rm -rf "$folder.part"
}

# Installs what Debian's main archive lacks from conda-forge, into the named folder.
fetch_from_conda() {
    local folder=$1
    shift
    [[ ! -d $folder/conda-meta ]] || return 0
    command -v micromamba >/dev/null && quietly micromamba create -y -p "$PWD/$folder" -c conda-forge "$@" && return
    echo "micromamba could not fetch $*, so the tests that need that are skipped."
}

# A small Debian with systemd and what the built packages depend on, for the tests' virtual machine.
fetch_guest_system() {
    local mirror release needs
    [[ ! -d build-guest/debian ]] || return 0
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt fills it in
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $release" | sed -n 1p)
    needs=$(dpkg-deb -f build-packages/berth_*.deb Depends | sed -E 's/ [(|][^,]*//g; s/ //g')
    echo "Making a Debian system in build-guest..."
    rm -rf build-guest/debian.part
    quietly debootstrap --variant=minbase --include="systemd-sysv,dbus,libpam-systemd,needrestart,$needs" "$release" build-guest/debian.part "$mirror"
    rm -f build-guest/debian.part/var/cache/apt/archives/*.deb
    mv build-guest/debian.part build-guest/debian
}
