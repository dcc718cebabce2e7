"""The models, their weight files, and the devices and engines that run them."""
