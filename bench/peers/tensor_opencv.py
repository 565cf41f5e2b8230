"""OpenCV on the CPU: nothing crosses the link. Its calls release the GIL."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
from measure import NUM_CORES, THREAD_COUNTS, Case, Figure, Peer, fastest, measure
from tensor_work import BT709, HEIGHT, NUM_FRAMES, OFFSET, ROWS, SCALE, SIDE, TOP, Clip, new_tensor

BATCHES_PER_ROUND = 2
# For each channel, the bits of each colour's half.
TABLES = (np.arange(256) * SCALE + OFFSET).astype(np.float16).view(np.int16)


def _convert(frame: np.ndarray, image: np.ndarray) -> None:
    luma = cv2.resize(frame[:HEIGHT], (SIDE, ROWS))
    chroma = cv2.resize(frame[HEIGHT:].reshape(HEIGHT // 2, -1, 2), (SIDE, ROWS))
    colours = cv2.transform(cv2.merge([luma, *cv2.split(chroma)]), BT709)
    for plane, table, result in zip(cv2.split(colours), TABLES, image, strict=True):
        cv2.LUT(plane, table, dst=result[TOP : TOP + ROWS])


def _convert_all(jobs: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
    for frame, image in jobs:
        _convert(frame, image)


def _run(clip: Clip) -> Figure:
    tensor = new_tensor()
    jobs = list(zip(clip.frames, tensor.view(np.int16), strict=True)) * BATCHES_PER_ROUND

    def play(num_threads: int) -> None:
        list(pool.map(_convert_all, [iter(jobs)] * num_threads))

    cv2.setNumThreads(1)
    with ThreadPoolExecutor(NUM_CORES) as pool:
        best = fastest(play, THREAD_COUNTS, tries=1)
        cost = measure(partial(play, best), 7, BATCHES_PER_ROUND * NUM_FRAMES)
    return Figure(cost, clip.check(tensor), f"{best} threads")


def open_peer(clip: Clip) -> Peer:
    case = Case("tensor_malloc", "resize the planes, then convert", partial(_run, clip))
    return Peer(cv2.__version__, [case])
