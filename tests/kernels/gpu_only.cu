extern "C" __global__ void lane_of(unsigned *out) {
    asm("mov.u32 %0, %%laneid;" : "=r"(out[threadIdx.x]));
}
