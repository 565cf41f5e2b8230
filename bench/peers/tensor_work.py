"""The work of weir-bench's `tensor`, as in clip.c: the frames, and the check of a tensor."""

import numpy as np
from measure import WrongResult

NUM_FRAMES, WIDTH, HEIGHT = 32, 1920, 1080
SIDE, ROWS, TOP, BAR = 640, 360, 140, 114
TOLERANCE = 8  # In steps of a colour. Peers round on the way, and place chroma by their own rules.

DEVIATIONS = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)
SCALE = 1 / (255 * DEVIATIONS)
OFFSET = -np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1) / DEVIATIONS


def _matrix(red: float, blue: float) -> np.ndarray:
    """Takes limited-range Y, U, V and 1 to red, green and blue, given their weights in luma."""
    u, v, green = 2 * (1 - blue), 2 * (1 - red), 1 - red - blue
    unit = np.array([[1, 0, v], [1, -u * blue / green, -v * red / green], [1, u, 0]])
    gains = unit * [255 / 219, 255 / 224, 255 / 224]
    return np.column_stack([gains, -gains @ [16, 128, 128]]).astype(np.float32)


BT601, BT709 = _matrix(0.299, 0.114), _matrix(0.2126, 0.0722)


def _wave(count: int, start: int, low: int, span: int) -> np.ndarray:
    return (low + span - abs((np.arange(count) + start) % (2 * span) - span)).astype(np.uint8)


def new_tensor() -> np.ndarray:
    """All of it has the colour of the bars."""
    image = np.broadcast_to((BAR * SCALE + OFFSET).astype(np.float16), (1, 3, SIDE, SIDE))
    return image.repeat(NUM_FRAMES, 0)


class Clip:
    def __init__(self) -> None:
        # A bytearray is malloc memory, whereas NumPy asks for huge pages.
        memory = bytearray(NUM_FRAMES * HEIGHT * WIDTH * 3 // 2)
        self.frames = np.frombuffer(memory, np.uint8).reshape(NUM_FRAMES, -1, WIDTH)
        for i, frame in enumerate(self.frames):
            diagonal = _wave(WIDTH + HEIGHT - 1, 37 * i, 16, 219)
            frame[:HEIGHT] = np.lib.stride_tricks.sliding_window_view(diagonal, WIDTH)
            frame[HEIGHT:, ::2] = _wave(WIDTH // 2, 23 * i, 64, 128)
            frame[HEIGHT:, 1::2] = _wave(HEIGHT // 2, 41 * i, 72, 112)[:, None]

    def check(self, tensor: np.ndarray, matrix: np.ndarray = BT709) -> str:
        """Shrinking by 3 takes each third luma. U varies only along rows, and V only down them."""
        columns, rows = np.arange(1, WIDTH, 3) / 2, np.arange(1, HEIGHT, 3) / 2 - 0.25
        gains = matrix.T.reshape(4, 3, 1, 1)
        want = np.full((3, SIDE, SIDE), BAR, np.float32)
        errors = []
        for frame, image in zip(self.frames, tensor, strict=True):
            u = np.interp(columns, np.arange(WIDTH // 2), frame[HEIGHT, ::2])
            v = np.interp(rows, np.arange(HEIGHT // 2), frame[HEIGHT:, 1])[:, None]
            picture = gains[0] * frame[1:HEIGHT:3, 1::3]
            picture += (gains[1] * u + gains[3]).astype(np.float32)
            picture += (gains[2] * v).astype(np.float32)
            picture.clip(0, 255, out=want[:, TOP : TOP + ROWS])
            errors.append(abs((image - OFFSET) / SCALE - want).max())
        worst = np.max(errors)
        if not worst <= TOLERANCE:
            raise WrongResult(f"a sample is wrong by {worst:.1f} steps of a colour")
        return f"within {worst:.1f} steps of a colour"
