# shellcheck shell=bash
# What the scripts share: install what is missing, then build.
#
# Nothing here changes directory, reads stdin or writes to stdout, so a caller keeps its relative
# paths and can sit in a pipe.

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd -P)
build=$(realpath -m -- "${WEIR_BUILD_DIR:-$root/build}")

readonly cuda_version=13.0
readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/weir

# Each row is a Debian package, then a command that succeeds when the system has its like.
readonly build_needs=(
    'build-essential has_program cc c++ make'
    'cmake has_program cmake ctest'
    'ninja-build has_program ninja'
    'pkg-config has_program pkg-config'
    'libuv1-dev has_library libuv'
    'libboost-context-dev has_archive libboost_context.a'
    'libcmocka-dev has_library cmocka'
    'libpng-dev has_library libpng'
    'libjpeg-dev has_library libjpeg'
    'libvips-dev has_library vips'
    'liblcms2-dev has_library lcms2'
    'zlib1g-dev has_library zlib'
    'libmicrohttpd-dev has_library libmicrohttpd'
    'python3 has_program python3'
    'libegl-dev has_library egl'
    'libgl-dev has_header GL/gl.h'
    'libopengl-dev has_library opengl'
    'libdlpack-dev has_header dlpack/dlpack.h'
)

# libvips42 brings the HEIF module and libheif. From libheif 1.16, its decoders are packages too.
readonly heif_needs=(
    'libheif-plugin-libde265 has_heif_decoder libde265'
    'libheif-plugin-dav1d has_heif_decoder dav1d|aomdec'
)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

has_program() {
    local name
    for name; do
        command -v "$name" >/dev/null || return 1
    done
}

has_library() {
    pkg-config --exists "$1" 2>/dev/null
}

has_archive() {
    [[ $(cc -print-file-name="$1" 2>/dev/null) == /* ]]
}

has_header() {
    cc -E -x c - <<<"#include <$1>" &>/dev/null
}

# has_heif_decoder REGEX: linked into libheif, or as its plugin.
has_heif_decoder() {
    local libdir
    libdir=$(pkg-config --variable=libdir vips)
    [[ $(ldd "$libdir/libheif.so.1" 2>/dev/null; echo "$libdir"/libheif/plugins/*) =~ $1 ]]
}

# install_missing ROW...: takes rows like those of build_needs.
install_missing() {
    local row words missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
    for row; do
        read -ra words <<<"$row"
        "${words[@]:1}" || missing+=("${words[0]}")
    done
    ((${#missing[@]})) || return 0

    has_program apt-get ||
        die "this system has no apt-get. Install its equivalents of these Debian packages," \
            "then run this again: ${missing[*]}"
    if ((EUID != 0)); then
        has_program sudo || die "sudo is missing. As root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    say "installing ${missing[*]}"
    # One broken source fails the update, although the packages may come from another.
    "${apt[@]}" update </dev/null >&2 || say "apt-get update failed; trying the lists at hand"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >&2 ||
        die "could not install ${missing[*]}"
}

# is_recent NVCC
is_recent() {
    [[ $("$1" --version 2>/dev/null) =~ release\ ([0-9]+)\.([0-9]+) ]] &&
        ((BASH_REMATCH[1] * 100 + BASH_REMATCH[2] >= 1208))
}

# Judges the nvcc that cmake/WeirToolkit.cmake would take. One that the build folder or
# CUDAToolkit_ROOT names was chosen on purpose, so it is left for CMake to refuse.
has_toolkit() {
    local nvcc
    [[ -x $(sed -n 's/^WEIR_NVCC:[A-Z]*=//p' "$build/CMakeCache.txt" 2>/dev/null) ]] && return 0
    [[ -n ${CUDAToolkit_ROOT-} && -x $CUDAToolkit_ROOT/bin/nvcc ]] && return 0
    for nvcc in ${CUDA_PATH:+"$CUDA_PATH/bin/nvcc"} ${CUDA_HOME:+"$CUDA_HOME/bin/nvcc"} nvcc \
        /usr/local/cuda/bin/nvcc; do
        has_program "$nvcc" && break
    done
    is_recent "$nvcc"
}

# install_from_conda_forge PREFIX ADVICE PACKAGE...: unless PREFIX has just those already.
install_from_conda_forge() {
    local conda prefix=$1 advice=$2
    shift 2
    [[ $(cat "$prefix/.complete" 2>/dev/null) != "$*" ]] || return 0
    for conda in "${MAMBA_EXE-}" micromamba mamba "${CONDA_EXE-}" conda ''; do
        has_program "$conda" && break
    done
    [[ -n $conda ]] || die "$advice; or install micromamba or conda, and this script will do it."
    say "installing $* from conda-forge into $prefix"
    rm -rf -- "$prefix"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "$@" </dev/null >&2 || die "$conda could not install $*"
    echo "$*" >"$prefix/.complete"
}

set_up() {
    install_missing "${build_needs[@]}"
    ! has_program apt-get || install_missing "${heif_needs[@]}"
    has_toolkit && return 0
    export CUDAToolkit_ROOT=$cache/cuda-$cuda_version
    # The host compiler stays the system's.
    install_from_conda_forge "$CUDAToolkit_ROOT" \
        "nvcc is missing or too old. Install the CUDA Toolkit (12.8 or later), and put nvcc on PATH" \
        "cuda-version=$cuda_version" cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static \
        cuda-nvrtc cuda-nvtx-dev
}

configure() {
    local options
    read -ra options <<<"${WEIR_CMAKE_OPTIONS-}"
    # A folder that exists keeps its generator and its settings.
    [[ -e $build/CMakeCache.txt ]] || options+=(-G Ninja)
    if ((${#options[@]})) || [[ ! -e $build/build.ninja && ! -e $build/Makefile ]]; then
        cmake -S "$root" -B "$build" --log-level=WARNING "${options[@]}"
    fi
}

# build [TARGET...]: everything by default. The lock lets two scripts share a pipeline.
build() {
    mkdir -p -- "$build"
    {
        flock 9
        set_up
        configure || die "CMake could not configure $build"
        cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
            --target "${@:-all}" || die "the build failed"
    } 9>"$build/.lock" </dev/null >&2
}
