"""As much of weir as the tests need, through ctypes. Each call releases Python's lock."""

import ctypes as c
import importlib
import os
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

PATIENCE_S = 20
lib = c.CDLL(str(Path(__file__).resolve().parents[2] / "lib/libweir.so"))
Handle = c.c_void_p
HostFn = c.CFUNCTYPE(None, c.c_void_p)


def struct(**fields):
    """Options may stop short of their last fields, as struct_size says how far they go."""
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


U32, U64, POINTER = c.c_uint32, c.c_uint64, c.c_void_p
Span = struct(words=U64 * 10)
Arg = struct(words=U64 * 3)
Stats = struct(struct_size=U32, busy_streams=U32, live_handles=U64, pending=U64, device_bytes=U64)
BufferOptions = struct(struct_size=U32, is_pinned=U32, label=c.c_char_p, size=U64)
ModuleOptions = struct(
    struct_size=U32, reserved=U32, label=c.c_char_p, kernels=POINTER, image=c.c_char_p
)
LaunchOptions = struct(struct_size=U32, grid=U32 * 3, threads=U32 * 3, block=U32 * 3)
FromOptions = struct(struct_size=U32, is_read_only=U32, label=c.c_char_p, is_strided=U32)
ToOptions = struct(
    struct_size=U32,
    num_axes=U32,
    shape=c.POINTER(c.c_int64),
    strides=c.POINTER(c.c_int64),
    consumer=Handle,
    dtype=c.c_uint8 * 4,
    is_read_only=U32,
)

lib.weir_last_error.restype = c.c_char_p
lib.weir_span_host.restype = lib.weir_span_buffer.restype = Span
lib.weir_arg_buffer.restype = lib.weir_arg_u32.restype = Arg
lib.weir_buffer_get_address.restype = lib.weir_buffer_get_size.restype = U64

# add(values, amount): each thread of the one block adds to its own element.
PTX = b"""
.version 7.0
.target sm_75
.address_size 64
.visible .entry add(.param .u64 values, .param .u32 amount) {
    .reg .u64 at, offset;
    .reg .u32 i, n;
    ld.param.u64 at, [values];
    ld.param.u32 n, [amount];
    mov.u32 i, %tid.x;
    mul.wide.u32 offset, i, 4;
    add.u64 at, at, offset;
    red.add.u32 [at], n;
    ret;
}
"""


class Error(Exception):
    pass


def call(name, *args):
    if getattr(lib, f"weir_{name}")(*args):
        raise Error(lib.weir_last_error().decode())


def make(name, *args):
    handle = Handle()
    call(name, *args, c.byref(handle))
    return handle


def release(*handles):
    for handle in handles:
        lib.weir_release(handle)


def options(kind, **fields):
    return c.byref(kind(struct_size=c.sizeof(kind), **fields))


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(77)


def start(package):
    """Gives the package and the GPU's ordinal, or skips. The import is slow, so it comes last."""
    ordinal = int(os.environ.setdefault("WEIR_DEVICE", "cuda:0").removeprefix("cuda:"))
    if ordinal >= lib.weir_count_gpus():
        skip(f"there is no cuda:{ordinal}")
    try:
        module = importlib.import_module(package)
    except ModuleNotFoundError as error:
        skip(error)
    if package == "torch" and not module.cuda.is_available():
        skip("this PyTorch has no CUDA")
    return module, ordinal


def load_add(context):
    module = make("module_create", context, options(ModuleOptions, image=PTX))
    kernel = make("module_get_kernel", module, b"add")
    release(module)
    return kernel


def add(stream, kernel, buffer, amount):
    block = (lib.weir_buffer_get_size(buffer) // 4, 1, 1)
    args = (Arg * 2)(lib.weir_arg_buffer(buffer), lib.weir_arg_u32(amount))
    call("launch", stream, kernel, options(LaunchOptions, block=block), args, U64(2))


def span(memory):
    if isinstance(memory, Handle):
        return lib.weir_span_buffer(memory)
    return lib.weir_span_host(memory, U64(c.sizeof(memory)))


def copy(stream, dst, src):
    """Each side is a buffer or a ctypes array."""
    call("copy", stream, span(dst), span(src))


def count_handles(context):
    stats = Stats(c.sizeof(Stats))
    call("context_get_stats", context, c.byref(stats))
    return stats.live_handles


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "never became true"
        time.sleep(0.001)


class Hold:
    """Holds a stream for the length of a `with`, and then waits for it."""

    def __init__(self, stream):
        self.stream = stream
        self.opened = threading.Event()
        self.waits = []
        self.step = HostFn(lambda _: self.waits.append(self.opened.wait(PATIENCE_S)))

    def __enter__(self):
        call("host_launch", self.stream, self.step, None, U64(0))

    def __exit__(self, *_):
        self.opened.set()
        call("stream_sync", self.stream)
        assert self.waits == [True], "some call waited for the stream"


CUDA = 2  # kDLCUDA
LEGACY_STREAM = 1  # As __dlpack__ names the default stream.
# By whether the tensor is of the legacy kind. A capsule borrows its name, so these must last.
NAMES = {False: b"dltensor_versioned", True: b"dltensor"}
SUFFIXES = {False: "", True: "_legacy"}
c.pythonapi.PyCapsule_New.restype = c.py_object


@dataclass
class Offer:
    """A buffer that `stream` writes, for from_dlpack."""

    context: Handle
    stream: Handle
    ordinal: int
    buffer: Handle
    shape: tuple
    dtype: tuple  # DLPack's code, and the bits.
    is_legacy: bool = False

    def __dlpack_device__(self):
        return CUDA, self.ordinal

    def __dlpack__(self, **request):
        native = request.get("stream")
        native = None if native == LEGACY_STREAM else native
        consumer = make("stream_wrap", self.context, Handle(native), None)
        call("stream_wait_stream", consumer, self.stream)
        shape = (c.c_int64 * len(self.shape))(*self.shape)
        how = options(
            ToOptions, num_axes=len(shape), shape=shape, dtype=self.dtype, consumer=consumer
        )
        tensor = make(f"buffer_to_dlpack{SUFFIXES[self.is_legacy]}", self.buffer, how)
        release(consumer)
        return c.pythonapi.PyCapsule_New(tensor, NAMES[self.is_legacy], None)


def run(*tests, gated=()):
    """Those in `gated` launch behind a step that they hold, which a launch that blocks cannot."""
    for test in tests:
        if test in gated and os.environ.get("CUDA_LAUNCH_BLOCKING") == "1":
            print(f"skipped: {test.__name__}")
            continue
        test()
        print(f"passed: {test.__name__}")
