"""The network's input, and the decoding of its output."""
