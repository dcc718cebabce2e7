"""The stages as fused kernels for the CPU. Each module names the torch code that it must equal."""
