"""`spfnet bench`: how fast this machine runs a frame."""
