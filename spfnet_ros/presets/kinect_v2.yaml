# Kinect v2, with krepa098/kinect2_ros2.
camera_namespace: /kinect2
color_topic: hd/image_color
fixed_frame: kinect2_rgb_optical_frame
# Only the rectified depth has the calibrated offset. It shares the raw image's CameraInfo.
depth_topic: sd/image_depth_rect
rectified: depth
