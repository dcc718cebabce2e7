"""What runs the network's trunk: our own kernels, torch, ONNX Runtime or OpenVINO."""
