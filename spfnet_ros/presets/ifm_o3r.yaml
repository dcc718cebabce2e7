# ifm O3R, with combined_2d_3d.launch.py of ifm/ifm3d-ros2.
camera_namespace: /ifm3d
color_topic: camera_2d/rgb
depth_topic: camera_3d/distance
fixed_frame: camera_2d_optical_link
radial: true
# The driver copies ifm's coefficients, which lead from pixels to rays, straight into D.
inverse_distortion: true
# The two ports run freely at 20 Hz, so their stamps can be half of 50 ms apart.
sync_tolerance: 0.026
