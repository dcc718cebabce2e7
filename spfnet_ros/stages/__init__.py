"""The steps of a frame on either side of the network."""
