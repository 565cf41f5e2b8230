"""CV-CUDA, on PyTorch's memory and the default stream. Its cvtcolor has only BT.601."""

from functools import partial

import cvcuda
import torch
from measure import Case, Figure, Peer, measure
from tensor_torch import BATCHES_PER_ROUND, NUM_ROUNDS, Lane
from tensor_work import BT601, HEIGHT, NUM_FRAMES, ROWS, SIDE, WIDTH, Clip


def _run(clip: Clip) -> Figure:
    lane = Lane(clip)
    large = lane.frames.new_empty((NUM_FRAMES, HEIGHT, WIDTH, 3))
    small = lane.frames.new_empty((NUM_FRAMES, ROWS, SIDE, 3))
    nv12, rgb, resized = (
        cvcuda.as_tensor(x, "NHWC") for x in (lane.frames[..., None], large, small)
    )

    def play() -> None:
        for _ in range(BATCHES_PER_ROUND):
            cvcuda.cvtcolor_into(rgb, nv12, cvcuda.ColorConversion.YUV2RGB_NV12)
            cvcuda.resize_into(resized, rgb, cvcuda.Interp.LINEAR)
            lane.normalise(small.permute(0, 3, 1, 2))
        torch.cuda.synchronize()

    cost = measure(play, NUM_ROUNDS, BATCHES_PER_ROUND * NUM_FRAMES)
    return Figure(cost, clip.check(lane.tensor.cpu().numpy(), BT601))


def open_peer(clip: Clip) -> Peer:
    return Peer(cvcuda.__version__, [Case("tensor", "convert, then resize", partial(_run, clip))])
