#!/usr/bin/env bash
# weir-kernels says what it cannot do. Usage: command.sh WEIR_KERNELS NVCC CC
set -euo pipefail
command=("$1" --nvcc "$2" --cc "$3" --arch 75-virtual)
work=$(mktemp -d "${TMPDIR:-/tmp}/weir kernels [XXXXXX]")
trap 'rm -rf "$work"' EXIT
cd "$work"

# refuses PATTERN ARGUMENT...
refuses() {
    local output
    if output=$("${command[@]}" "${@:2}" 2>&1) || ! tr '\n' ' ' <<<"$output" | grep -q -- "$1"; then
        echo "weir-kernels ${*:2} did not fail with '$1'. It said: $output" && exit 1
    fi
}

cat >ptx.cu <<'END'
static __device__ inline unsigned lane() {
    unsigned id;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(id));
    return id;
}
__global__ void k(unsigned *out) {
    asm volatile("" ::: "memory");
#ifdef USES_PTX
    *out = lane();
#endif
}
END
refuses 'ptx.cu:3.*inline PTX.*GPU_ONLY' -DUSES_PTX k ptx.cu
[[ ! -e k.c ]]
"${command[@]}" -o "$work/unused" k ptx.cu
"${command[@]}" --gpu-only -DUSES_PTX k ptx.cu
[[ -s k.c && -s k.h && -s unused/k.c ]]

echo '#include <mma.h>' >tensor.cu
refuses 'tensor cores.*GPU_ONLY' k tensor.cu
echo '#include <cub/warp/warp_reduce.cuh>' >cub.cu
refuses 'CUB.*GPU_ONLY' k cub.cu

echo '__global__ void k() { mistake; }' >broken.cu
refuses 'broken.cu(1).*mistake' k broken.cu
refuses 'missing.cu' k missing.cu
refuses 'identifier' 2k ptx.cu
refuses '--arch is "sm_90"' --arch sm_90 k ptx.cu
refuses 'cannot run the compiler "no-nvcc"' --nvcc no-nvcc k ptx.cu
