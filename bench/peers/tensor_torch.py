"""PyTorch, eager and in halves. Its resize takes no bytes on a GPU."""

from collections.abc import Callable
from functools import partial

import torch
from measure import Case, Figure, Missing, Peer, WrongResult, measure
from tensor_work import BT709, HEIGHT, NUM_FRAMES, OFFSET, ROWS, SCALE, SIDE, TOP, Clip, new_tensor

NUM_LANES, BATCHES_PER_ROUND, NUM_ROUNDS = 3, 6, 5


class Lane:
    """A stream, its frames and its tensor."""

    def __init__(self, clip: Clip) -> None:
        self.stream = torch.cuda.Stream()
        self.frames = torch.from_numpy(clip.frames).cuda()
        self.tensor = torch.from_numpy(new_tensor()).cuda()
        self.scale, self.offset = (torch.from_numpy(x).cuda().half() for x in (SCALE, OFFSET))
        self.gains = torch.from_numpy(BT709.T.copy()).cuda().half().view(4, 3, 1, 1)
        torch.cuda.synchronize()

    def split(self) -> tuple[torch.Tensor, torch.Tensor]:
        pairs = self.frames[:, HEIGHT:].view(NUM_FRAMES, HEIGHT // 2, -1, 2).permute(0, 3, 1, 2)
        chroma = pairs.to(torch.float16, memory_format=torch.contiguous_format)
        return self.frames[:, None, :HEIGHT].half(), chroma

    def to_rgb(self, luma: torch.Tensor, chroma: torch.Tensor) -> torch.Tensor:
        colours = torch.addcmul(self.gains[3], luma, self.gains[0])
        colours.addcmul_(chroma[:, :1], self.gains[1]).addcmul_(chroma[:, 1:], self.gains[2])
        return colours.clamp_(0, 255)

    def normalise(self, colours: torch.Tensor) -> None:
        torch.addcmul(self.offset, colours, self.scale, out=self.tensor[:, :, TOP : TOP + ROWS])


def _resize(planes: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.interpolate(planes, (ROWS, SIDE), mode="bilinear")


def _convert_first(lane: Lane) -> None:
    luma, chroma = lane.split()
    chroma = torch.nn.functional.interpolate(chroma, scale_factor=2.0)
    lane.normalise(_resize(lane.to_rgb(luma, chroma)))


def _resize_first(lane: Lane) -> None:
    luma, chroma = lane.split()
    lane.normalise(lane.to_rgb(_resize(luma), _resize(chroma)))


def _run(clip: Clip, convert: Callable[[Lane], None], host: torch.Tensor | None) -> Figure:
    lanes = [Lane(clip) for _ in range(1 if host is None else NUM_LANES)]

    def play() -> None:
        for i in range(BATCHES_PER_ROUND):
            lane = lanes[i % len(lanes)]
            with torch.cuda.stream(lane.stream):
                if host is not None:
                    lane.frames.copy_(host, non_blocking=True)
                convert(lane)
        torch.cuda.synchronize()

    cost = measure(play, NUM_ROUNDS, BATCHES_PER_ROUND * NUM_FRAMES)
    if not all(torch.equal(lane.tensor, lanes[0].tensor) for lane in lanes):
        raise WrongResult("the streams' tensors differ")
    return Figure(cost, clip.check(lanes[0].tensor.cpu().numpy()))


def open_peer(clip: Clip) -> Peer:
    if not torch.cuda.is_available():
        raise Missing("this PyTorch has no CUDA")
    ordinary = torch.from_numpy(clip.frames)
    best = "resize the planes, then convert"
    cases = [
        Case("tensor", "convert, then resize", partial(_run, clip, _convert_first, None)),
        Case("tensor", best, partial(_run, clip, _resize_first, None)),
        Case("tensor_pinned", best, partial(_run, clip, _resize_first, ordinary.pin_memory())),
        Case("tensor_malloc", best, partial(_run, clip, _resize_first, ordinary)),
    ]
    return Peer(str(torch.__version__), cases)
