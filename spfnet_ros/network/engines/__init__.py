"""What runs the network's trunk: torch, ONNX Runtime or OpenVINO. All else is always torch."""
