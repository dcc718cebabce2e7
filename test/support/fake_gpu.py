"""The GPU's way through the network, on the CPU: its runner, and a graph of sorts."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from spfnet_ros.network.predictor import Predictor
from spfnet_ros.runtime import backend, gpu_runner, plans
from spfnet_ros.runtime.device import DeviceChoice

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
    """Pipelines on any device but `cpu` then plan for a GPU, and run that plan here.

    Returns a function that tells whether the present call is on that GPU.
    """
    gpu_plan, predict, on_gpu = plans.gpu_plan, Predictor.__call__, []

    def plan_on_the_cpu(settings, device, is_exportable):
        plan = gpu_plan(settings, torch.device("cuda"), is_exportable)
        return plan and plan._replace(device=CPU)

    def predict_as_planned(self, question):
        on_gpu.append(self._plan.uses_gpu)
        try:
            return predict(self, question)
        finally:
            on_gpu.pop()

    monkeypatch.setattr(backend, "choose_device", lambda request: DeviceChoice(CPU, request))
    monkeypatch.setattr(plans, "gpu_plan", plan_on_the_cpu)
    monkeypatch.setattr(gpu_runner, "capture_graph", record_graph)
    monkeypatch.setattr(Predictor, "__call__", predict_as_planned)
    return lambda: any(on_gpu)
