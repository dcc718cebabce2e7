"""Equals `SpfnetD.trunk`: the layers that have weights, as kernels."""
