from contextlib import nullcontext
from typing import Any, NamedTuple

import emulation
import pytest
import torch


class Gpu(NamedTuple):
    device: str
    active: Any  # Calls inside `with gpu.active():` use the CUDA back end.


@pytest.fixture(params=["emulated" if emulation.LIBRARY else "cuda"])
def gpu(request):
    if request.param == "emulated":
        return Gpu("cpu", emulation.emulated)
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU, or tests/emulator/run.sh")
    return Gpu("cuda", nullcontext)
