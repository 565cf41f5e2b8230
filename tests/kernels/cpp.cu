struct offset {
    char unused;
    double amount;
};

template <class T>
__global__ void add(T *out, T first, int second, size_t third, bool is_far, offset far, const T *) {
    atomicAdd(out, first + (T)second + (T)third + (is_far ? (T)far.amount : 0));
}

template __global__ void add<float>(float *, float, int, size_t, bool, offset, const float *);
