/* scripts/check-packages edits this, to see the kernels rebuilt. */
constexpr int scale = 1;
