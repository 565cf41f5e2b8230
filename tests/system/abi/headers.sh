#!/usr/bin/env bash
# Each public header compiles alone, and twice over, as C11 and as C++17. So does weir.hpp, as
# C++17 and 20, with and without exceptions, under the build's compiler, gcc and clang.
# Usage: headers.sh INCLUDE_DIR NVCC CC [FLAG...]
set -euo pipefail
include=$1 nvcc=$2
shift 2
cc=("$@" -I "$include" -fsyntax-only -Wall -Wextra -Wundef -Werror)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
status=0

# check HEADER COMPILER...
check() {
    printf '#include <weir/%s>\n' "$1" "$1" >"$work/unit"
    # clang looks for padding only in structs that are used.
    sed -nE 's/^(typedef )?struct (\w+) \{.*/enum { size_of_\2 = sizeof(struct \2) };/p' "$1" \
        >>"$work/unit"
    "${@:2}" "$work/unit" || { echo "weir/$1 fails under: ${*:2}" && status=1; }
}

cd "$include/weir"
for header in *.h kernel/*.h; do
    case $header in
    kernel*)
        # In C++ a kernel file is CUDA. Its structs never cross a version of the library by size.
        check "$header" "${cc[@]}" -x c -std=c11
        check "$header" "$nvcc" -I "$include" -x cu -std=c++17 -Werror all-warnings -ptx \
            -o "$work/unit.ptx"
        ;;
    *)
        # A field added in padding would not change struct_size. uv.h needs the POSIX types.
        flags=(-Wpadded -Wpedantic)
        [[ $header != uv.h ]] || flags+=(-D_GNU_SOURCE)
        check "$header" "${cc[@]}" "${flags[@]}" -x c -std=c11 -Wstrict-prototypes
        check "$header" "${cc[@]}" "${flags[@]}" -x c++ -std=c++17
        ;;
    esac
done

printf '#include <weir/weir.hpp>\n%.0s' 1 2 >"$work/unit"
# A template's members are checked only in an instance.
echo 'template class weir::handle<weir_buffer>;' >>"$work/unit"
for compiler in "${cc[0]}" gcc clang; do
    [[ $compiler != "${cc[0]}" || $compiler != */@(gcc|clang) ]] || continue
    command -v "$compiler" >/dev/null || { echo "skipped: weir.hpp under $compiler" && continue; }
    for mode in -std=c++{17,20}\ -f{,no-}exceptions; do
        read -ra flags <<<"$mode -Wpedantic -Wshadow -x c++"
        "$compiler" "${cc[@]:1}" "${flags[@]}" "$work/unit" ||
            { echo "weir/weir.hpp fails under: $compiler $mode" && status=1; }
    done
done
exit "$status"
