"""The network's input and decoding in Numba, several times as fast on a CPU as in torch.

This is the only code that exists twice. A change to `network/inputs.py`, `network/cues.py` or
`layer_head.py` needs the same change here, and `test_compiled_twin.py` holds the two together.
"""
