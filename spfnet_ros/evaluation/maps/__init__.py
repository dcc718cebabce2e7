"""TSDF maps from each method's depth. These need Open3D."""
