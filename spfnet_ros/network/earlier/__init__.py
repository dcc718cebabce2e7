"""The models of weight formats 1 and 2, such as `bicubic`. They run in torch alone."""
