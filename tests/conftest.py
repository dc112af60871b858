import emulation
import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20 if emulation.LIBRARY else 100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(
    params=["emulated"] if emulation.LIBRARY else ["cpu", *["cuda"] * torch.cuda.is_available()]
)
def device(request):
    """Under ``emulated`` tensors are on the CPU, and the CUDA back end runs on them."""
    if request.param != "emulated":
        yield torch.device(request.param)
        return
    with emulation.emulated():
        yield torch.device("cpu")


@pytest.fixture
def dynamic_shapes():
    """Later versions of torch turn these on for ``fullgraph=True`` by themselves."""
    if torch.__version__ >= "2.13":
        yield
        return
    config = torch._dynamo.config
    with config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        yield
