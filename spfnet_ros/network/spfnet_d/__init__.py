"""SPFNet-D at the size that runs in real time."""
