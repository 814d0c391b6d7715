# shellcheck shell=bash
# Sourced by the other scripts.

build_packages=(gcc libc6-dev meson ninja-build pkg-config libuv1-dev libsqlite3-dev libprotobuf-c-dev
    protobuf-c-compiler libhwloc-dev libexpat1-dev libjansson-dev libncurses-dev liblua5.4-dev libssl-dev libpq-dev
    libpmix-dev libpam0g-dev libcsv-dev libmicrohttpd-dev)

# Installs those of the named Debian packages, and of the build's own, that are missing.
install_packages() {
    local package missing=() elevate=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so nothing is installed. These or their like are needed: ${build_packages[*]} $*"
        return
    fi
    for package in "${build_packages[@]}" "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing Debian packages: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || {
            echo "That needs root. Run as root: apt-get install ${missing[*]}" >&2
            return 1
        }
        elevate=(sudo)
    fi
    "${elevate[@]}" apt-get update -qq
    "${elevate[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" >/dev/null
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

# A kernel for the tests' virtual machine, unpacked and not installed.
fetch_guest_kernel() {
    local package
    [[ ! -f build-guest/vmlinuz && $(dpkg --print-architecture 2>/dev/null) == amd64 ]] || return 0
    install_packages qemu-system-x86 busybox-static cpio
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '$1 == "Depends:" { print $2; exit }')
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

# sshd and PostgreSQL. Installing them would add services to the machine.
fetch_servers() {
    local server
    command -v apt-cache >/dev/null || return 0
    server=$(apt-cache depends postgresql | awk '$1 == "Depends:" { print $2; exit }')
    unpack_packages build-servers openssh-server "$server" "${server/-/-client-}"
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
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $release" | head -1)
    needs=$(dpkg-deb -f build-packages/berth_*.deb Depends | sed -E 's/ [(|][^,]*//g; s/ //g')
    echo "Making a Debian system in build-guest..."
    rm -rf build-guest/debian.part
    quietly debootstrap --variant=minbase --include="systemd-sysv,dbus,$needs" "$release" build-guest/debian.part "$mirror"
    rm -f build-guest/debian.part/var/cache/apt/archives/*.deb
    mv build-guest/debian.part build-guest/debian
}
