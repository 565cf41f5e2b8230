/* The work of the `tensor` benchmarks: a batch of NV12 frames, and the tensor that it must give. */
#ifndef WEIR_BENCH_CLIP_H
#define WEIR_BENCH_CLIP_H

#include "bench.h"

enum { CLIP_MAX_FRAMES = 32 };

typedef struct clip {
    uint32_t num_frames, width, height;
    uint32_t side;      /* Of the tensor's square images. */
    uint32_t rows, top; /* The picture's height there, and that of the bar above it. */
    size_t frame_bytes, batch_bytes, tensor_bytes;
    uint8_t *frames; /* One after another, in limited-range BT.709. */
    float *colours;  /* What the pictures must be, from 0 to 255: frame, channel, row, column. */
} clip;

void clip_open(clip *c);
void clip_close(clip *c);

/* A colour from 0 to 255 as the tensor has it: with ImageNet's mean and deviation. */
float clip_normalise(float colour, size_t channel);
uint16_t clip_to_half(float value);

/* Sets a tensor in host memory to the colour of the bars. */
void clip_fill_bars(const clip *c, uint16_t *tensor);

/* The largest error of a tensor in host memory, in steps of an 8-bit colour. */
double clip_measure_error(const clip *c, const uint16_t *tensor);

/* weir's side. `frames` holds a copy of the clip's. */
weir_buffer *clip_buffer(size_t size);
void clip_blit(const clip *c, weir_stream *stream, weir_buffer *tensor, weir_span frames);
void clip_verify(const clip *c, weir_stream *stream, weir_buffer *tensor);

#endif
