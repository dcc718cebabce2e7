"""The GPU's way through a frame, on the CPU: its operations, its runner and a graph of sorts."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from spfnet_ros.network import backend, runners
from spfnet_ros.network.device import DeviceChoice
from spfnet_ros.network.engines import choice
from spfnet_ros.stages.kernels import masks
from spfnet_ros.stages.rectification import ColorRectifier

CPU = torch.device("cpu")


class _Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        self.calls.append((operation, arguments, options or {}, result))
        return result


def record_graph(work, device):
    """As a CUDA graph does, replay the same operations on the same memory, and run no Python."""
    with _Recorder() as recorder:
        work()

    def replay():
        for operation, arguments, options, recorded in recorder.calls:
            results = tree_leaves(operation(*arguments, **options))
            for place, result in zip(tree_leaves(recorded), results, strict=True):
                if place.data_ptr() != result.data_ptr():
                    place.copy_(result)

    return replay


def pretend_to_have_a_gpu(monkeypatch):
    """Pipelines on any device but `cpu` then plan for a GPU, and run those plans here."""
    gpu_plans, rectify, runner = (
        choice.gpu_plans,
        ColorRectifier.rectify_tensor,
        backend.Backend.runner,
    )
    on_gpu = []

    def plans_on_the_cpu(descriptor, settings, device):
        return [
            p._replace(device=CPU) for p in gpu_plans(descriptor, settings, torch.device("cuda"))
        ]

    def gpu_runner(self, enhancement):
        if not self.plan.uses_gpu:
            return runner(self, enhancement)
        tensor_rectifier = enhancement.view.rectifier.torch_version(CPU)

        def as_on_a_gpu(**tensors):
            on_gpu.append(tensor_rectifier)
            try:
                return enhancement(**tensors)
            finally:
                on_gpu.pop()

        return runner(self, as_on_a_gpu)

    monkeypatch.setattr(backend, "choose_device", lambda request: DeviceChoice(CPU, request))
    monkeypatch.setattr(choice, "gpu_plans", plans_on_the_cpu)
    monkeypatch.setattr(choice, "has_nvidia_gpu", lambda: False)
    monkeypatch.setattr(runners, "capture_graph", record_graph)
    monkeypatch.setattr(backend.Backend, "runner", gpu_runner)
    on_cpu = property(lambda self: not self.plan.uses_gpu)
    monkeypatch.setattr(backend.Backend, "runs_stages_on_cpu", on_cpu)
    monkeypatch.setattr(masks, "_is_queued", lambda tensor: bool(on_gpu) or masks.is_exporting())
    monkeypatch.setattr(
        ColorRectifier,
        "rectify_tensor",
        lambda self, color: on_gpu[-1](color) if on_gpu else rectify(self, color),
    )
    return lambda: bool(on_gpu)
