"""The CUDA half of the TensorRT back end, which needs a GPU but no TensorRT. None of this is a TensorRT run."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from backend_support import skip_without, starter
from fpad_plugins.backends.lanes import Lanes, patch_graph
from fpad_sdk.errors import BackendError

pytestmark = pytest.mark.gpu


@pytest.fixture
def cuda():
    skip_without("cuda")
    from fpad_plugins.backends import cuda_memory

    return cuda_memory


def test_the_gpu_is_described(cuda):
    gpu = cuda.find_gpu(0)
    assert gpu.name.isprintable() and gpu.name and gpu.capability >= (5, 0) and gpu.multiprocessors >= 1, gpu
    with pytest.raises(BackendError, match="no GPU 99"):
        cuda.find_gpu(99)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_only_the_rows_asked_for_make_the_round_trip(cuda, dtype):
    values = np.arange(1, 61, dtype=dtype).reshape(5, 3, 4)
    with cuda.on_device(0), closing(cuda.Stream()) as stream:
        buffer = stream.buffer(values.shape, dtype)
        buffer.host[:] = values
        stream.upload(buffer, 5)
        stream.wait()
        buffer.host[:] = 0
        stream.download(buffer, 2)
        stream.wait()
        returned, address, handle = buffer.host.copy(), buffer.device_address, stream.handle
    stream.close()
    values[2:] = 0
    np.testing.assert_array_equal(returned, values)
    assert address % 256 == 0 and handle != 0


def test_the_host_array_is_pinned_until_its_stream_closes(cuda):
    def kind(address):
        status, attributes = cuda.runtime.cudaPointerGetAttributes(address)
        return status.name, attributes.type.name

    with closing(cuda.Stream()) as stream:
        buffer = stream.buffer((1024, 1024), np.uint8)
        addresses = (buffer.host.ctypes.data, buffer.device_address)
        kinds = list(map(kind, addresses))
    assert kinds == [("cudaSuccess", "cudaMemoryTypeHost"), ("cudaSuccess", "cudaMemoryTypeDevice")]
    assert list(map(kind, addresses)) == [("cudaSuccess", "cudaMemoryTypeUnregistered")] * 2


def test_a_failed_call_is_named(cuda):
    with pytest.raises(BackendError, match="cudaSetDevice failed"), cuda.on_device(99):
        pass
    cuda.runtime.cudaGetLastError()


class CopyingContext:
    """Stands in for an execution context: each patch's first bytes become its logits, on the device."""

    def __init__(self, runtime, outputs):
        self.runtime, self.row_bytes, self.addresses = runtime, 4 * outputs, {}

    def set_tensor_address(self, name, address):
        self.addresses[name] = address

    def set_input_shape(self, name, shape):
        self.shape = shape

    def execute_async_v3(self, stream):
        count, height, width = self.shape
        places = (self.addresses["rows"], self.row_bytes, self.addresses["pixels"], height * width)
        kind = self.runtime.cudaMemcpyKind.cudaMemcpyDeviceToDevice
        (status,) = self.runtime.cudaMemcpy2DAsync(*places, self.row_bytes, count, kind, stream)
        assert status.name == "cudaSuccess"


def test_lanes_carry_each_threads_bytes_to_a_stand_in_context_and_back(cuda):
    from fpad_plugins.backends.tensorrt_lane import TensorRtLane

    pipeline = starter()
    size, outputs = pipeline.patch_size, len(pipeline.outputs)
    engine = SimpleNamespace(
        library=SimpleNamespace(call=lambda doing, function, *args: function(*args)),
        device=0,
        new_context=lambda: CopyingContext(cuda.runtime, outputs),
    )

    def check(count):
        patches = np.random.default_rng(count).integers(0, 100, (count, size, size), np.uint8)
        expected = patches.reshape(count, size * size)[:, : 4 * outputs]
        np.testing.assert_array_equal(lanes.run(patches).view(np.uint8), expected, f"a batch of {count}")

    lanes = Lanes(lambda: TensorRtLane(engine, patch_graph(pipeline)), ready=1, most=4)
    with closing(lanes), ThreadPoolExecutor(8) as threads:
        list(threads.map(check, [*range(60), 512, 513, 1100]))
