"""Whole-image operations that the stages and the network share, on the CPU and the GPU."""
