"""Arrays in and out through DLPack. The argument names the other side: cupy or torch."""

import atexit
import ctypes as c
import sys

import binding as weir
from binding import NAMES, SUFFIXES

ROWS, COLUMNS = 4, 16
COUNT = ROWS * COLUMNS

xp, ordinal = weir.start(sys.argv[1])
if sys.argv[1] == "torch":
    xp.cuda.set_device(ordinal)
    xp.set_default_device("cuda")
    count_bytes = xp.cuda.memory_allocated
    synchronize = xp.cuda.synchronize
    side = xp.cuda.Stream()
    side_native, on_side = side.cuda_stream, lambda: xp.cuda.stream(side)
else:
    xp.cuda.Device(ordinal).use()
    count_bytes = xp.get_default_memory_pool().used_bytes
    synchronize = xp.cuda.runtime.deviceSynchronize
    side = xp.cuda.Stream(non_blocking=True)
    side_native, on_side = side.ptr, lambda: side

python = c.pythonapi
python.PyCapsule_GetPointer.restype = c.c_void_p
# A capsule borrows its name, so these must last.
USED_NAMES = {False: b"used_dltensor_versioned", True: b"used_dltensor"}

atexit.register(weir.lib.weir_dlpack_stop_deleters)
context = weir.make("context_create", None)
stream = weir.make("stream_create", context, None)
kernel = weir.load_add(context)


def take(array, is_legacy=False, **choices):
    """The producer makes weir's stream wait for its own."""
    native = weir.make("stream_get_native", stream).value
    capsule = array.__dlpack__(stream=native, max_version=None if is_legacy else (1, 0))
    tensor = c.c_void_p(python.PyCapsule_GetPointer(c.py_object(capsule), NAMES[is_legacy]))
    options = weir.options(weir.FromOptions, **choices)
    buffer = weir.make(f"buffer_from_dlpack{SUFFIXES[is_legacy]}", context, tensor, options)
    python.PyCapsule_SetName(c.py_object(capsule), USED_NAMES[is_legacy])
    return buffer


def offer(buffer, is_legacy=False):
    """As a matrix of int32."""
    return weir.Offer(context, stream, ordinal, buffer, (ROWS, COLUMNS), (0, 32), is_legacy)


def new_matrix():
    return xp.arange(COUNT, dtype=xp.int32).reshape(ROWS, COLUMNS)


def new_buffer():
    return weir.make("buffer_create", context, weir.options(weir.BufferOptions, size=COUNT * 4))


def warm_up():
    """A first launch or allocation can wait for the device, and so for a stream that is held."""
    matrices = [new_matrix() * 3 for _ in range(4)]
    matrices[0] *= 3
    synchronize()


def an_array_comes_in_after_its_writes_and_lives_until_the_last_use():
    for is_legacy in (False, True):
        producer = weir.make("stream_wrap", context, weir.Handle(side_native), None)
        out = (c.c_int32 * COUNT)()
        with on_side():
            warm_up()
            before = count_bytes()
            array = new_matrix()
            with weir.Hold(producer):
                array *= 3
                buffer = take(array, is_legacy)
                weir.add(stream, kernel, buffer, 5)
                weir.copy(stream, out, buffer)
                weir.release(buffer)
                del array
                assert count_bytes() > before
        weir.call("stream_sync", stream)
        assert list(out) == [i * 3 + 5 for i in range(COUNT)]
        weir.eventually(lambda before=before: count_bytes() == before)
        weir.release(producer)


def a_view_shares_its_memory_and_a_refusal_leaks_nothing():
    before = count_bytes()
    array = new_matrix()
    try:
        take(array.T)
        raise AssertionError("a transposed array came in")
    except weir.Error as error:
        assert "is_strided" in str(error)
    column = take(array[:, 1], is_strided=True)
    assert weir.lib.weir_buffer_get_size(column) == ((ROWS - 1) * COLUMNS + 1) * 4
    row = take(array[2])
    weir.add(stream, kernel, row, 1000)
    weir.call("stream_sync", stream)
    assert array.flatten().tolist() == [i + 1000 * (i // COLUMNS == 2) for i in range(COUNT)]
    weir.release(row, column)
    del array
    weir.eventually(lambda: count_bytes() == before)


def a_buffer_goes_out_after_its_writes_and_lives_until_the_last_use():
    for is_legacy in (False, True):
        warm_up()
        weir.call("context_trim", context)
        before = weir.count_handles(context)
        buffer = new_buffer()
        values = (c.c_int32 * COUNT)(*range(COUNT))
        with weir.Hold(stream):
            weir.copy(stream, buffer, values)
            array = xp.from_dlpack(offer(buffer, is_legacy))
            weir.release(buffer)
            tripled = array * 3
        assert tuple(array.shape) == (ROWS, COLUMNS) and array.dtype == xp.int32
        assert tripled.flatten().tolist() == [i * 3 for i in range(COUNT)]

        # Now only the array holds the buffer, and it goes while its last reader is still queued.
        default = weir.make("stream_wrap", context, None, None)
        with weir.Hold(default):
            tripled = array * 3
            del array
            other = new_buffer()
            weir.call("fill", stream, weir.span(other), b"\xff", weir.U64(1))
            weir.call("stream_sync", stream)
            weir.release(other)
            assert weir.count_handles(context) >= before + 2, "the buffer has gone"
        assert tripled.flatten().tolist() == [i * 3 for i in range(COUNT)]
        weir.release(default)
        weir.eventually(lambda before=before: weir.count_handles(context) == before)


weir.run(
    an_array_comes_in_after_its_writes_and_lives_until_the_last_use,
    a_view_shares_its_memory_and_a_refusal_leaks_nothing,
    a_buffer_goes_out_after_its_writes_and_lives_until_the_last_use,
    gated=(
        an_array_comes_in_after_its_writes_and_lives_until_the_last_use,
        a_buffer_goes_out_after_its_writes_and_lives_until_the_last_use,
    ),
)

# The interpreter must end cleanly while each side still holds memory of the other's, and while
# deleters are still due.
survivors = take(new_matrix()), xp.from_dlpack(offer(new_buffer()))
weir.release(*[take(new_matrix()) for _ in range(3000)])
