# RealSense, with IntelRealSense/realsense-ros 4.55 or newer.
camera_namespace: /camera/camera
color_topic: color/image_raw
depth_topic: depth/image_rect_raw
fixed_frame: camera_color_optical_frame
